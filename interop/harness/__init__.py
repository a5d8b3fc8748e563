"""What the interop tests and the benchmarks share: the binary, other engines and servers."""
