package s3

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakeweir/lakeweir/internal/base/store/objects"
)

type bucket struct {
	client *sdk.Client
	name   string
	region atomic.Pointer[string]
	rules
}

// call makes a request in the bucket's region, as far as that is known.
func call[In, Out any](ctx context.Context, b *bucket, request func(context.Context, In, ...func(*sdk.Options)) (Out, error), in In, headers ...http.Header) (Out, error) {
	region := *b.region.Load()
	out, err := request(ctx, in, func(o *sdk.Options) {
		o.Region = region
		for _, header := range headers {
			for name := range header {
				o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue(name, header.Get(name)))
			}
		}
	})
	answer, answered := errors.AsType[*smithyhttp.ResponseError](err)
	detail, detailed := errors.AsType[smithy.APIError](err)
	if !answered || !detailed && answer.HTTPStatusCode() < http.StatusMultipleChoices {
		return out, err
	}
	// The answer of a gateway in front of the service has only its status.
	refusal := &objects.Refusal{Status: answer.HTTPStatusCode()}
	if detailed {
		refusal.Code, refusal.Message = detail.ErrorCode(), detail.ErrorMessage()
	}
	switch refusal.Code {
	case "NoSuchBucket":
		refusal.Means = objects.ErrNoBucket
	// A conflict means that another write to the key was under way, and may yet fail.
	case "ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "InternalError", "SlowDown":
		refusal.Transient = true
	}
	misdirected := refusal.Status == http.StatusMovedPermanently || refusal.Status == http.StatusBadRequest
	if actual := answer.Response.Header.Get("X-Amz-Bucket-Region"); misdirected && actual != "" && actual != region {
		b.region.Store(&actual)
		refusal.Transient = true
	}
	return out, refusal
}

func (b *bucket) Head(ctx context.Context, key string) (objects.Object, error) {
	out, err := call(ctx, b, b.client.HeadObject, &sdk.HeadObjectInput{Bucket: &b.name, Key: &key}, b.ownKey)
	if err != nil {
		return objects.Object{}, err
	}
	return objects.Object{
		Key: key, Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified), Version: aws.ToString(out.ETag),
	}, nil
}

func (b *bucket) Get(ctx context.Context, key string, part *objects.Range) (io.ReadCloser, error) {
	in := &sdk.GetObjectInput{Bucket: &b.name, Key: &key}
	if part != nil {
		in.Range, in.IfMatch = new(part.Header()), optional(part.Version)
	}
	out, err := call(ctx, b, b.client.GetObject, in, b.ownKey)
	if err != nil {
		return nil, err
	}
	return objects.Ranged(out.Body, aws.ToInt64(out.ContentLength), part)
}

// ofTables reports whether the bucket is one that S3 Tables has made for a table.
func (b *bucket) ofTables() bool { return strings.HasSuffix(b.name, "--table-s3") }

// checkKept refuses a file that must last and that no snapshot names, where it would not.
func (b *bucket) checkKept(key string) error {
	if b.ofTables() && strings.Contains("/"+key, "/_lakeweir/positions/") {
		return fmt.Errorf("%w: S3 Tables would remove this list of loaded files or deleted keys as unused; "+
			"use a plain load, or keep the table in an ordinary bucket", fs.ErrPermission)
	}
	return nil
}

func (b *bucket) List(ctx context.Context, query objects.Query) ([]objects.Object, string, error) {
	if b.ofTables() {
		return nil, "", fmt.Errorf("%w: S3 Tables lists no files, and itself removes old snapshots and unused files", fs.ErrPermission)
	}
	in := &sdk.ListObjectsV2Input{
		Bucket: &b.name, Prefix: &query.Prefix, StartAfter: optional(query.After), ContinuationToken: optional(query.Token),
	}
	if !query.Recursive {
		in.Delimiter = new("/")
	}
	out, err := call(ctx, b, b.client.ListObjectsV2, in)
	if err != nil {
		return nil, "", err
	}
	page := make([]objects.Object, len(out.Contents))
	for i, found := range out.Contents {
		page[i] = objects.Object{Key: aws.ToString(found.Key), Size: aws.ToInt64(found.Size), Modified: aws.ToTime(found.LastModified)}
	}
	next := aws.ToString(out.NextContinuationToken)
	if next == "" && aws.ToBool(out.IsTruncated) {
		return nil, "", errors.New("the listing is incomplete, and the service gives no way to go on; it must support ListObjectsV2")
	}
	return page, next, nil
}

func (b *bucket) Put(ctx context.Context, key string, body *io.SectionReader, ifAbsent bool) error {
	if err := b.checkKept(key); err != nil {
		return err
	}
	sum, err := contentMD5(body)
	if err != nil {
		return err
	}
	in := &sdk.PutObjectInput{Bucket: &b.name, Key: &key, Body: body, ContentLength: new(body.Size()), ContentMD5: sum}
	if ifAbsent {
		in.IfNoneMatch = new("*")
	}
	_, err = call(ctx, b, b.client.PutObject, in, b.ownKey, b.newObject)
	if errors.Is(err, fs.ErrPermission) && strings.Contains("/"+key, "/_lakeweir/") {
		return fmt.Errorf("%w; a table bucket, such as SeaweedFS's, takes only Iceberg's own files, so for this keep the table in an ordinary bucket", err)
	}
	return err
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	if b.noDelete != nil {
		return b.noDelete
	}
	_, err := call(ctx, b, b.client.DeleteObject, &sdk.DeleteObjectInput{Bucket: &b.name, Key: &key})
	return err
}

func contentMD5(body *io.SectionReader) (*string, error) {
	sum, err := objects.MD5(body)
	return new(base64.StdEncoding.EncodeToString(sum)), err
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
