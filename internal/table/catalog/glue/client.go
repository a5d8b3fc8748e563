package glue

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/secret"
	"github.com/lakeweir/lakeweir/internal/base/web"
)

type object = map[string]any

// The kinds of refusal that have a meaning here.
const (
	notFound = "EntityNotFoundException"
	exists   = "AlreadyExistsException"
	denied   = "AccessDeniedException"
	modified = "ConcurrentModificationException"
)

// refusal is Glue's answer that it has not done what was asked, or cannot say.
type refusal struct {
	status        int
	kind, message string
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s", cmp.Or(r.kind, http.StatusText(r.status)), r.message), ": ")
}

func (r *refusal) isThrottling() bool {
	return r.status == http.StatusTooManyRequests || r.kind == "ThrottlingException"
}

// isBreakdown reports whether Glue failed somewhere on its way through the request.
func (r *refusal) isBreakdown() bool {
	switch r.kind {
	case "OperationTimeoutException", "InternalServiceException", "FederationSourceRetryableException":
		return true
	}
	return !r.isThrottling() && web.StatusPasses(r.status)
}

func kindOf(err error) string {
	if refused, is := errors.AsType[*refusal](err); is {
		return refused.kind
	}
	return ""
}

// call makes a request that is safe to repeat.
func (c *Catalog) call(ctx context.Context, operation string, request object, answer any) error {
	return c.far.Do(ctx, func() error {
		_, err := c.send(ctx, operation, request, answer)
		return err
	})
}

// callOnce repeats a request only while it is sure not to have run.
func (c *Catalog) callOnce(ctx context.Context, operation string, request object) (mayHaveRun bool, err error) {
	var doubt error
	err = c.far.Do(ctx, func() error {
		mayHaveRun, err := c.send(ctx, operation, request, nil)
		if mayHaveRun {
			doubt, err = err, nil
		}
		return err
	})
	return doubt != nil, cmp.Or(doubt, err)
}

func (c *Catalog) send(ctx context.Context, operation string, request object, answer any) (mayHaveRun bool, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("catalog: Glue's %s: %w", operation, err)
		}
	}()
	outgoing, err := c.prepare(ctx, operation, request)
	if err != nil {
		return false, err
	}
	reply, err := c.http.Do(outgoing)
	if err != nil {
		return !web.NeverSent(err), web.Judge(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return true, retry.Passing(err)
	}
	if reply.StatusCode == http.StatusOK && answer == nil {
		return true, nil
	}
	if reply.StatusCode == http.StatusOK {
		return true, json.Unmarshal(text, answer)
	}
	refused := refusalOf(reply, text, outgoing.Header.Get("X-Amz-Security-Token"))
	if refused.isThrottling() || refused.isBreakdown() {
		return refused.isBreakdown(), retry.Passing(refused)
	}
	return false, refused
}

func (c *Catalog) prepare(ctx context.Context, operation string, request object) (*http.Request, error) {
	if c.options.ID != "" {
		request["CatalogId"] = c.options.ID
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, c.options.Endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	outgoing.Header = http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSGlue." + operation}, "User-Agent": {"lakeweir"}}
	return outgoing, c.options.Sign(outgoing, body)
}

// refusalOf leaves out the token, which AWS quotes when a signature does not match.
func refusalOf(reply *http.Response, text []byte, token string) *refusal {
	var body struct {
		Type    string `json:"__type"`
		Message string
	}
	_ = json.Unmarshal(text, &body) // a gateway's answer has only its status
	// The kind may have a namespace before it, and a URL after it.
	kind, _, _ := strings.Cut(cmp.Or(reply.Header.Get("X-Amzn-Errortype"), body.Type), ":")
	return &refusal{reply.StatusCode, kind[strings.IndexByte(kind, '#')+1:], secret.Scrub(body.Message, token)}
}
