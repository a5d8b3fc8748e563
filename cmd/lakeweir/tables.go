package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
)

type tableLine struct {
	Table string `json:"table"`
}

func (a *app) tablesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tables [ROOT]",
		Short: "List the tables below a folder, or in a catalog",
		Long: `List the tables below a folder. With a catalog, list its tables, or those of the namespace
ROOT and of those within it.

A catalog is sqlite:PATH, postgres://USER@HOST/DATABASE, a REST catalog's http(s):// URL,
unity+https://HOST, glue:, s3tables:BUCKET_ARN, or the name of a profile in
~/.config/lakeweir/profiles.yaml. Unity's names are catalog.schema.table, and its new tables
are managed unless --warehouse is given. Every command takes these settings:

      --warehouse PLACE             the folder for new tables; REST: the server's warehouse
      --catalog-name NAME           SQL: the catalog within the database (default "default")
      --catalog-prefix PREFIX       REST: the path after /v1/, if the server does not name it
      --catalog-token TOKEN         REST, Unity: a bearer token
      --catalog-credential ID:KEY   REST, Unity: OAuth2 client credentials
      --catalog-token-url URL       REST, Unity: the OAuth2 endpoint (default: the catalog's own)
      --catalog-scope SCOPE         REST, Unity: the OAuth2 scope (default "catalog", or "all-apis")
      --catalog-sigv4 SERVICE       REST: sign requests for this service of AWS, such as glue
      --catalog-header NAME=VALUE   REST, Unity: a header for every request; may be repeated
      --catalog-property NAME=VALUE a setting of Iceberg's, such as s3.endpoint; may be repeated

All but the last two can be set in the environment, as LAKEWEIR_WAREHOUSE,
LAKEWEIR_CATALOG_TOKEN and so on. That keeps secrets out of the list of processes.`,
		Example: `  lakeweir tables lake
  lakeweir tables --catalog sqlite:lake/catalog.db
  lakeweir tables sales --catalog https://catalog.example.com --warehouse prod`,
		Args: takes,
		RunE: a.action(func(ctx context.Context, args []string) error {
			m, err := a.openMany(ctx, args)
			if err != nil {
				return err
			}
			tables := lists.Map(m.tables, func(t *lakeweir.Table) tableLine { return tableLine{m.spell(t.Name())} })
			return printList(a, tables, []string{"table"}, func(t tableLine) []string { return []string{t.Table} })
		}),
	}
}
