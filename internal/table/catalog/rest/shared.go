package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Client signs in, repeats requests and keeps secrets as a Catalog does, for a server
// that speaks another dialect too.
type Client struct{ client *client }

// NewClient makes no request.
func NewClient(address string, options Options) (*Client, error) {
	if err := checkAddress(address); err != nil {
		return nil, err
	}
	inner, err := newClient(address, options)
	return &Client{inner}, err
}

// Close ends the client's connections.
func (c *Client) Close() { c.client.http.CloseIdleConnections() }

// Do makes a request that is safe to repeat. body and answer may be nil.
func (c *Client) Do(ctx context.Context, method, address string, body, answer any) error {
	return c.client.do(ctx, request{method: method, url: address, body: body}, answer)
}

// Get is Do without a body.
func (c *Client) Get(ctx context.Context, address string, answer any) error {
	return c.Do(ctx, http.MethodGet, address, nil, answer)
}

// Once repeats a request only while it is sure not to have run. If it may have, the error
// matches format.ErrUnknownOutcome.
func (c *Client) Once(ctx context.Context, method, address string, body, answer any) error {
	err := c.client.do(ctx, request{method: method, url: address, body: body, once: true}, answer)
	if err != nil && mayHaveRun(err) {
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	}
	return err
}

// Refusal returns the status of the answer behind an error, and the server's own name
// for its kind. Both are empty if there was no answer.
func Refusal(err error) (status int, kind string) {
	if answer, answered := errors.AsType[*statusError](err); answered {
		return answer.status, answer.kind
	}
	return 0, ""
}
