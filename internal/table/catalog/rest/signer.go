package rest

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store/objects"
)

// signerSettings name the signer, as today's protocol and as the former one of S3 alone do.
var signerSettings = []string{"signer.uri", "signer.endpoint", "s3.signer.uri", "s3.signer.endpoint"}

// signingConfig is what a catalog wants sent along with each request to its signer.
type signingConfig struct {
	Properties map[string]string
	Headers    map[string][]string
}

// signer is the place at which a catalog signs the requests for one table's files.
type signer struct {
	url        string
	config     settings
	properties map[string]string
}

// signerOf returns nil unless the catalog offers to sign.
func (e *entry) signerOf(answer *tableAnswer) *signer {
	all := merged(e.catalog.config, answer.Config, e.catalog.chosen)
	offered := answer.Signing != nil || all["s3.signer"] != ""
	if enabled, said := all["s3.remote-signing-enabled"]; said {
		offered = strings.EqualFold(enabled, "true")
	}
	if !offered {
		return nil
	}
	s := &signer{url: e.url + "/sign", config: merged(answer.Config, e.catalog.chosen)}
	base, endpoint := cmp.Or(all["signer.uri"], all["s3.signer.uri"], e.catalog.root), cmp.Or(all["signer.endpoint"], all["s3.signer.endpoint"])
	if endpoint == "" && answer.Signing == nil && all["s3.signer.uri"]+all["s3.signer"] != "" {
		endpoint = "v1/aws/s3/sign"
	}
	if strings.Contains(endpoint, "://") {
		s.url = endpoint
	} else if endpoint != "" {
		s.url = strings.TrimRight(base, "/") + "/" + strings.TrimLeft(endpoint, "/")
	}
	if answer.Signing != nil {
		s.properties = answer.Signing.Properties
		for name, values := range answer.Signing.Headers {
			s.config[headerPrefix+name] = strings.Join(values, ", ")
		}
	}
	return s
}

// sign gives a request to S3 the address and the headers that the catalog has signed.
func (e *entry) sign(outgoing *http.Request, region string) error {
	e.mu.Lock()
	s := e.signer
	e.mu.Unlock()
	if s == nil {
		return &objects.Refusal{Status: http.StatusForbidden, Message: "the catalog no longer signs requests for this table"}
	}
	body := object{"method": outgoing.Method, "region": region, "uri": outgoing.URL.String(), "headers": outgoing.Header}
	if len(s.properties) > 0 {
		body["properties"] = s.properties
	}
	var signed struct {
		URI     string
		Headers map[string][]string
	}
	err := e.catalog.client.do(outgoing.Context(), request{method: http.MethodPost, url: s.url, body: body, config: s.config}, &signed)
	if status := statusOf(err); status/100 == 4 && status != http.StatusTooManyRequests {
		// The signer's 404 must not pass for a missing file.
		return &objects.Refusal{Status: http.StatusForbidden, Message: err.Error()}
	}
	if err != nil {
		return err
	}
	address, err := url.Parse(signed.URI)
	if err != nil || address.Host == "" {
		return errors.New("the catalog's signer gave no address")
	}
	headers := http.Header{}
	for name, values := range signed.Headers {
		headers[http.CanonicalHeaderKey(name)] = values
	}
	outgoing.URL, outgoing.Host = address, cmp.Or(headers.Get("Host"), address.Host)
	headers.Del("Cache-Control") // that is about the signature
	maps.Copy(outgoing.Header, headers)
	return nil
}
