//go:build !amd64 || purego

package gunzip

func (*Reader) inflateMost(int, int) {}
