package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/secret"
	"github.com/lakeweir/lakeweir/internal/base/web"
)

// authorizer supplies the bearer token: a given one, or one that it gets and
// renews with OAuth2 client credentials.
type authorizer struct {
	http *http.Client
	// credentials is nil where there is only a given token, or none.
	credentials *clientcredentials.Config

	mu      sync.Mutex
	current *oauth2.Token
}

func newAuthorizer(httpClient *http.Client, base string, options Options) *authorizer {
	a := &authorizer{http: httpClient, current: &oauth2.Token{AccessToken: options.Token}}
	if options.Credential == "" {
		return a
	}
	id, key, hasID := strings.Cut(options.Credential, ":")
	if !hasID {
		id, key = "", id
	}
	a.credentials = &clientcredentials.Config{
		ClientID: id, ClientSecret: key, EndpointParams: url.Values{}, AuthStyle: oauth2.AuthStyleInParams,
		TokenURL: cmp.Or(options.TokenURL, base+"/v1/oauth/tokens"), Scopes: []string{cmp.Or(options.Scope, "catalog")},
	}
	for _, name := range []string{"audience", "resource"} {
		if value := options.Properties[name]; value != "" {
			a.credentials.EndpointParams.Set(name, value)
		}
	}
	return a
}

func (a *authorizer) token(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.credentials == nil || a.current.Valid() {
		return a.current.AccessToken, nil
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, a.http), requestTimeout)
	defer cancel()
	fresh, err := a.credentials.Token(ctx)
	if err == nil {
		a.current = fresh
		return fresh.AccessToken, nil
	}
	// The library's error may hold the whole answer, and the answer the secret.
	reason, passes := err.Error(), retry.IsPassing(web.Judge(err)) || strings.Contains(err.Error(), "cannot fetch token")
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		reason = strings.TrimSpace(refused.Response.Status + " " + refused.ErrorCode + " " + refused.ErrorDescription)
		passes = web.StatusPasses(refused.Response.StatusCode)
	}
	err = fmt.Errorf("could not sign in: %s", secret.Scrub(reason, a.secrets()...))
	if passes {
		return "", retry.Passing(err)
	}
	return "", fmt.Errorf("%w; check the catalog's credential and scope", err)
}

// forget drops a token that the catalog has refused, and reports whether there
// is a way to get another.
func (a *authorizer) forget(token string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.credentials != nil && a.current.AccessToken == token {
		a.current = &oauth2.Token{}
	}
	return a.credentials != nil
}

func (a *authorizer) secrets() []string {
	if a.credentials == nil {
		return nil
	}
	return []string{a.credentials.ClientSecret}
}
