//go:build !cgo

package sql

import "context"

const available = false

func run(context.Context, string, Options, func(Result) error) error { return ErrUnavailable }
