package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/secret"
	"github.com/lakeweir/lakeweir/internal/base/web"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

const (
	requestTimeout = 2 * time.Minute
	maxReplyBytes  = 1 << 30
	maxMessage     = 500
	// statusTokenExpired is the protocol's own addition to HTTP.
	statusTokenExpired = 419
)

// statusError is an answer of the catalog that is not a success.
type statusError struct {
	status        int
	kind, message string
	retryAfter    time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%d %s", e.status, http.StatusText(e.status))
	if e.message != "" {
		text += ": " + e.message
	}
	if e.status == http.StatusUnauthorized {
		text += "; check the catalog's token or credential"
	}
	return text
}

func (e *statusError) RetryAfter() time.Duration { return e.retryAfter }

// statusOf returns the status of the answer behind an error, or 0 if there was none.
func statusOf(err error) int {
	status, _ := Refusal(err)
	return status
}

// unsent is a failure from before a request went out.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// mayHaveRun reports whether the catalog may have acted on a request that failed.
func mayHaveRun(err error) bool {
	_, early := errors.AsType[unsent](err)
	status := statusOf(err)
	return !early && (status == 0 || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError)
}

type request struct {
	method, url string
	body        any
	// once is set if the request must not run twice.
	once bool
	// config is a table's own, whose token is tried before the catalog's.
	config settings
}

type client struct {
	http    *http.Client
	auth    *authorizer
	options Options
	// config is the catalog's, once that is known.
	config settings
	far    *retry.Service
	// doubts counts the commits in a row that have had no clear answer.
	doubts atomic.Int64
}

func newClient(address string, options Options) (*client, error) {
	c := &client{options: options, config: merged(options.Properties), far: &retry.Service{Name: "the catalog", Log: options.Log}}
	if options.Transport == nil {
		transport := web.NewTransport()
		transport.DisableCompression = false
		options.Transport = transport
	}
	// Following a redirect would turn a commit into a read, which succeeds.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &http.Client{Transport: options.Transport, CheckRedirect: stay}
	c.auth = newAuthorizer(c.http, address, options)
	if c.auth.credentials != nil && !options.PlainHTTP {
		return c, web.CheckPrivate(c.auth.credentials.TokenURL)
	}
	return c, nil
}

// do sends a request and decodes its answer.
func (c *client) do(ctx context.Context, r request, answer any) error {
	var doubt error
	err := c.far.Do(ctx, func() error {
		err := c.sendSignedIn(ctx, r, answer)
		if err != nil && r.once && mayHaveRun(err) {
			doubt, err = err, nil
		}
		return err
	})
	if r.once {
		c.noteCommit(doubt)
	}
	if err != nil && r.once {
		err = unsent{err}
	}
	if err := cmp.Or(doubt, err); err != nil {
		address, _, _ := strings.Cut(r.url, "?")
		return fmt.Errorf("catalog: %s %s: %w", r.method, address, err)
	}
	return nil
}

// noteCommit warns once of a catalog that answers all but commits, which their callers repeat.
func (c *client) noteCommit(doubt error) {
	const tolerated = 5
	if doubt == nil {
		c.doubts.Store(0)
	} else if c.doubts.Add(1) == tolerated && c.options.Log != nil {
		c.options.Log.Warn(fmt.Sprint("the catalog fails at commits; trying again for up to ", retry.Patient), "error", doubt)
	}
}

// sendSignedIn tries the request's own token, the catalog's, and then a new one.
func (c *client) sendSignedIn(ctx context.Context, r request, answer any) error {
	if own := cmp.Or(r.config["token"], c.config["token"]); own != "" {
		if err := c.send(ctx, r, own, answer); !isExpired(err) {
			return err
		}
	}
	for renewed := false; ; renewed = true {
		token, err := c.auth.token(ctx)
		if err != nil {
			return unsent{err}
		}
		err = c.send(ctx, r, token, answer)
		if !isExpired(err) || renewed || !c.auth.forget(token) {
			return err
		}
	}
}

func isExpired(err error) bool {
	status := statusOf(err)
	return status == http.StatusUnauthorized || status == statusTokenExpired
}

func (c *client) send(ctx context.Context, r request, token string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	outgoing, err := c.prepare(ctx, r, token)
	if err != nil {
		return unsent{err}
	}
	reply, err := c.http.Do(outgoing)
	if err != nil {
		return connectionFailure(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	switch {
	case reply.StatusCode/100 != 2:
		return c.refusal(reply, text, outgoing.Header)
	case err != nil:
		return retry.Passing(err)
	case answer != nil && json.Unmarshal(text, answer) != nil:
		return errors.New("the answer is not that of a catalog")
	}
	return nil
}

// connectionFailure leaves out the URL, which the caller adds without its query.
func connectionFailure(err error) error {
	passes := retry.IsPassing(web.Judge(err))
	if failure, wrapped := errors.AsType[*url.Error](err); wrapped {
		err = failure.Err
	}
	if passes {
		err = retry.Passing(err)
	}
	if web.NeverSent(err) {
		return unsent{err}
	}
	return err
}

func (c *client) prepare(ctx context.Context, r request, token string) (*http.Request, error) {
	var body []byte
	if r.body != nil {
		body = metadata.Marshal(r.body)
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	outgoing.Header = http.Header{
		"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"lakeweir"},
		"X-Iceberg-Access-Delegation": {"vended-credentials,remote-signing"},
	}
	for _, headers := range []map[string]string{c.config.under(headerPrefix), r.config.under(headerPrefix), c.options.Headers} {
		for name, value := range headers {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, errors.New("a header is not valid in HTTP; its name can have no space or colon, and its value no line break")
			}
			outgoing.Header.Set(name, value)
		}
	}
	if !httpguts.ValidHeaderFieldValue(token) {
		return nil, errors.New("the token has a line break or a control character in it")
	}
	if token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+token)
	}
	if !c.options.PlainHTTP && slices.ContainsFunc(slices.Collect(maps.Keys(outgoing.Header)), secret.Named) {
		err = web.CheckPrivate(r.url)
	}
	if err == nil && c.options.Sign != nil {
		err = c.options.Sign(outgoing, body)
	}
	return outgoing, err
}

// refusal quotes only the protocol's message, and no secret that is echoed in it.
func (c *client) refusal(reply *http.Response, text []byte, sent http.Header) error {
	var body struct {
		Error struct{ Message, Type string }
		// Message is where AWS's gateways and Unity Catalog put theirs.
		Message string
	}
	_ = json.Unmarshal(text, &body)
	known := append(c.auth.secrets(), slices.Collect(maps.Values(c.options.Headers))...)
	for name := range sent {
		if value := sent.Get(name); secret.Named(name) {
			known = append(known, value[strings.IndexByte(value, ' ')+1:])
		}
	}
	message := secret.Scrub(cmp.Or(body.Error.Message, body.Error.Type, body.Message), known...)
	refused := &statusError{status: reply.StatusCode, kind: body.Error.Type, message: message[:min(len(message), maxMessage)], retryAfter: web.RetryAfter(reply)}
	if web.StatusPasses(reply.StatusCode) {
		return retry.Passing(refused)
	}
	return refused
}
