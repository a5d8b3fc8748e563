package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/temporal"
)

func (a *app) workerCommand() *cobra.Command {
	var server temporalFlags
	var tasks int
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run the tasks of loads and compactions that were given --temporal",
		Long: `Run the tasks of loads and compactions that were given --temporal, until interrupted.
A worker must reach tables and inputs at the same locations as the job does.
With --catalog it uses the credentials that the catalog hands out for a table.`,
		Example: `  lakeweir worker --temporal localhost:7233
  lakeweir load s3://lake/events 's3://raw/2026/*.csv' --temporal localhost:7233`,
		Args: takes,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			if server.address == "" || tasks < 1 {
				return usagef("give --temporal, and --tasks of at least 1")
			}
			connection, err := server.dial(ctx, a)
			if err != nil {
				return err
			}
			options := temporal.WorkerOptions{Options: a.options(), TaskQueue: server.options.TaskQueue, Tasks: tasks}
			options.Logger = a.serviceLog()
			if a.catalog.uri != "" {
				options.Catalog, err = a.connect(ctx)
			}
			if err != nil {
				return err
			}
			options.Logger.Info("waiting for tasks", "temporal", server.address)
			return temporal.RunWorker(ctx, connection, options)
		}),
	}
	server.add(command, "take tasks from the Temporal server at `HOST:PORT`")
	command.Flags().IntVar(&tasks, "tasks", 1, "tasks to run at once, which share --memory")
	return command
}

// temporalFlags name a Temporal server. $TEMPORAL_API_KEY holds a key for it.
type temporalFlags struct {
	address, namespace string
	tls                bool
	options            temporal.ClusterOptions
}

func (f *temporalFlags) add(command *cobra.Command, usage string) {
	flags := command.Flags()
	flags.StringVar(&f.address, "temporal", "", usage)
	flags.StringVar(&f.namespace, "temporal-namespace", "default", "Temporal `namespace`")
	flags.StringVar(&f.options.TaskQueue, "temporal-queue", "lakeweir", "Temporal task `queue`")
	flags.BoolVar(&f.tls, "temporal-tls", false, "reach Temporal over TLS, as is always done with $TEMPORAL_API_KEY")
}

func (f *temporalFlags) addToJob(command *cobra.Command) {
	f.add(command, "run the tasks on the workers of the Temporal server at `HOST:PORT`")
}

func (f *temporalFlags) dial(ctx context.Context, a *app) (client.Client, error) {
	if strings.Contains(f.address, "@") {
		return nil, usagef("--temporal takes HOST:PORT; give a key in TEMPORAL_API_KEY")
	}
	options := client.Options{
		HostPort: f.address, Namespace: f.namespace, Logger: log.NewStructuredLogger(slog.New(warnings{a})),
	}
	if key := os.Getenv("TEMPORAL_API_KEY"); key != "" {
		options.Credentials, f.tls = client.NewAPIKeyStaticCredentials(key), true
	}
	if f.tls {
		options.ConnectionOptions.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	connection, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("reach Temporal at %s: %w", f.address, err)
	}
	a.atExit(connection.Close)
	return connection, nil
}

// cluster is none without --temporal.
func (f *temporalFlags) cluster(ctx context.Context, a *app) (lakeweir.Cluster, error) {
	if f.address == "" {
		return lakeweir.Cluster{}, nil
	}
	connection, err := f.dial(ctx, a)
	if err != nil {
		return lakeweir.Cluster{}, err
	}
	return temporal.Cluster(connection, f.options), nil
}
