// Package s3 gives lakeweir tables and inputs at s3:// URLs, on Amazon S3 or on a
// compatible service that supports conditional writes.
//
//	lakeweir.Options{Clouds: []lakeweir.Cloud{s3.New(s3.Options{})}}
//
// Credentials are found as the AWS command line finds them.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/objects"
	"github.com/lakeweir/lakeweir/internal/base/web"
)

// Options overrides the environment. The zero value is ready for use.
type Options struct {
	// Endpoint is the URL of a compatible service. The default is
	// $AWS_ENDPOINT_URL_S3 or $AWS_ENDPOINT_URL, or else Amazon's. If set, it
	// serves the catalogs too.
	Endpoint string
	// Region defaults to $AWS_REGION or the profile's. Amazon corrects a wrong one.
	Region string
	// AccessKeyID, SecretAccessKey and SessionToken are fixed credentials.
	AccessKeyID, SecretAccessKey, SessionToken string
	// Anonymous sends no credentials, for public buckets.
	Anonymous bool
}

// New returns the cloud of s3:// URLs. It does nothing until one is used. It also signs
// the requests to AWS's catalogs, as the AWS option of package catalog.
func New(options Options) lakeweir.Cloud {
	return store.WithAccounts(objects.Cloud(store.S3, options.open), options.account)
}

func (o Options) with(properties map[string]string) Options {
	o.Endpoint = cmp.Or(properties["s3.endpoint"], o.Endpoint)
	o.Region = cmp.Or(properties["s3.region"], properties["client.region"], o.Region)
	o.Anonymous = o.Anonymous || isTrue(properties["s3.anonymous"])
	for _, family := range []string{"client.", "s3."} {
		if key := properties[family+"access-key-id"]; key != "" {
			o.AccessKeyID, o.SecretAccessKey, o.SessionToken = key, properties[family+"secret-access-key"], properties[family+"session-token"]
			o.Anonymous = false
		}
	}
	return o
}

func isTrue(value string) bool { return strings.EqualFold(value, "true") }

func (o Options) open(ctx context.Context, target objects.Target) (objects.Bucket, error) {
	properties := target.Properties
	name, options := cmp.Or(properties["s3.access-points."+target.Host], target.Host), o.with(properties)
	if strings.HasSuffix(name, "--x-s3") {
		return nil, errors.New("directory buckets do not list their objects in order; use a general purpose bucket")
	}
	signedRemotely := target.Sign != nil && properties["s3.access-key-id"]+properties["client.access-key-id"] == ""
	options.Anonymous = options.Anonymous || signedRemotely
	settings, err := options.load(ctx, "us-east-1")
	if err != nil {
		return nil, err
	}
	b := &bucket{name: name}
	b.rules, err = rulesOf(properties)
	if err != nil {
		return nil, err
	}
	b.client = sdk.NewFromConfig(settings, func(o *sdk.Options) {
		if options.Endpoint != "" {
			o.BaseEndpoint = &options.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil &&
			properties["s3.path-style-access"] != "false" && properties["s3.force-virtual-addressing"] != "true"
		o.UseAccelerate = isTrue(properties["s3.acceleration-enabled"])
		o.UseARNRegion = o.UseARNRegion || isTrue(properties["s3.use-arn-region-enabled"])
		if isTrue(properties["s3.dualstack-enabled"]) {
			o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
		}
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Bodies carry Content-MD5, which compatible services know too.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1 // saves a round trip for each part
		o.HTTPClient = settings.HTTPClient.(*awshttp.BuildableClient).WithTransportOptions(web.Tune)
		if signedRemotely {
			o.HTTPClient = remotelySigned{o.HTTPClient, b, target.Sign}
		}
	})
	b.region.Store(&settings.Region)
	endpoint := b.client.Options().BaseEndpoint
	if endpoint == nil {
		return b, nil
	}
	// Credentials only sign a request, but a key to encrypt with is sent.
	if len(b.ownKey) > 0 && !target.PlainHTTP {
		err = web.CheckPrivate(*endpoint)
	}
	return objects.Doubt(b), err
}

func (o Options) load(ctx context.Context, defaultRegion string) (aws.Config, error) {
	settings, err := config.LoadDefaultConfig(ctx, func(load *config.LoadOptions) error {
		load.Region, load.DefaultRegion = o.Region, defaultRegion
		load.HTTPClient, load.Logger = awshttp.NewBuildableClient(), logging.Nop{}
		if o.Anonymous {
			load.Credentials = aws.AnonymousCredentials{}
		} else if o.AccessKeyID != "" {
			load.Credentials = credentials.NewStaticCredentialsProvider(o.AccessKeyID, o.SecretAccessKey, o.SessionToken)
		}
		return nil
	})
	if err != nil || o.Anonymous {
		return settings, err
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		return settings, fmt.Errorf("no AWS credentials (%w); set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", err)
	}
	settings.Credentials = renewing{settings.Credentials}
	return settings, nil
}

// renewing keeps the failure to renew credentials apart from the bucket's answers.
type renewing struct{ aws.CredentialsProvider }

func (r renewing) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := r.CredentialsProvider.Retrieve(ctx)
	return found, objects.Unrenewed(err)
}
