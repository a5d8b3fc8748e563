package catalog_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
)

func Example() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(folder)

	lake := must(catalog.Open(ctx, "sqlite:"+filepath.Join(folder, "catalog.db"), catalog.Options{}))
	defer lake.Close()

	orders := must(lake.Open(ctx, "sales.orders", lakeweir.Options{}))
	must(orders.Create(ctx, lakeweir.Definition{Schema: must(lakeweir.ParseSchema("id long, at timestamptz"))}))

	fmt.Println(must(lake.Tables(ctx, "")))
	// Output: [sales.orders]
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
