//go:build !linux

package budget

func prefault([]byte) {}

func giveBack([]byte) {}
