package budget

import "syscall"

// populateWrite is MADV_POPULATE_WRITE, which kernels before 5.14 refuse.
const populateWrite = 23

// prefault maps the pages of b with one call, instead of a fault for each.
func prefault(b []byte) {
	_ = syscall.Madvise(b, populateWrite) // also refused where b does not start a page
}

// giveBack unmaps the whole pages of b, which the collector would do only much later.
func giveBack(b []byte) {
	_ = syscall.Madvise(b[:len(b)-len(b)%syscall.Getpagesize()], syscall.MADV_DONTNEED)
}
