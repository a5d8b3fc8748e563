//go:build !cgo

package sql

import "context"

func run(context.Context, string, Options, func(Result) error) error { return ErrUnavailable }
