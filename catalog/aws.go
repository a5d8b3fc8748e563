package catalog

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/glue"
	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
)

func (o Options) openGlue(ctx context.Context, id string) (catalog.Catalog, error) {
	if strings.Trim(id, "0123456789") != "" {
		return nil, errors.New("write glue: for your own account's catalog, or glue:ACCOUNT_ID for another's")
	}
	account, err := store.AccountOf(ctx, o.AWS, "glue", "")
	if err != nil {
		return nil, err
	}
	return glue.Open(glue.Options{
		Endpoint: account.Endpoint, Sign: account.Sign, ID: id, Warehouse: o.Warehouse, Properties: o.Properties, Log: o.Logger,
	}), nil
}

// openTableBucket goes through the REST endpoint of S3 Tables.
func (o Options) openTableBucket(ctx context.Context, arn string) (catalog.Catalog, error) {
	parts := regexp.MustCompile(`^arn:[a-z-]+:s3tables:([a-z0-9-]+):\d+:bucket/[a-z0-9-]+$`).FindStringSubmatch(arn)
	if parts == nil {
		return nil, errors.New("write s3tables:arn:aws:s3tables:REGION:ACCOUNT_ID:bucket/NAME")
	}
	account, err := store.AccountOf(ctx, o.AWS, "s3tables", parts[1])
	if err != nil {
		return nil, err
	}
	// The files are in the table bucket's region too.
	properties := map[string]string{"client.region": parts[1]}
	maps.Copy(properties, o.Properties)
	return rest.Open(ctx, account.Endpoint+"/iceberg", rest.Options{Warehouse: arn, Sign: account.Sign, Properties: properties, Log: o.Logger, OwnsFiles: true})
}

func (o Options) openREST(ctx context.Context, uri string) (catalog.Catalog, error) {
	options := o.overHTTP()
	if o.SigV4 != "" {
		account, err := store.AccountOf(ctx, o.AWS, o.SigV4, regionOf(uri))
		if err != nil {
			return nil, err
		}
		options.Sign = account.Sign
		// Both lead to a table bucket, the second by way of Glue.
		options.OwnsFiles = o.SigV4 == "s3tables" || strings.Contains(o.Warehouse, ":s3tablescatalog/")
	}
	return rest.Open(ctx, uri, options)
}

// regionOf returns the region that the host of one of AWS's own URLs names, or "".
func regionOf(uri string) string {
	if parts := regexp.MustCompile(`^https://[^/]+\.([a-z]+(?:-[a-z]+)+-\d+)(?:\.vpce)?\.amazonaws\.com`).FindStringSubmatch(uri); parts != nil {
		return parts[1]
	}
	return ""
}
