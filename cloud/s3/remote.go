package s3

import (
	"net/http"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

// remotelySigned has a catalog sign each request, since it hands out no keys.
type remotelySigned struct {
	client sdk.HTTPClient
	bucket *bucket
	sign   func(request *http.Request, region string) error
}

func (r remotelySigned) Do(request *http.Request) (*http.Response, error) {
	// The catalog does not see the body, which Content-MD5 guards.
	request.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	if err := r.sign(request, *r.bucket.region.Load()); err != nil {
		return nil, err
	}
	return r.client.Do(request)
}
