package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/postgres"
)

func (a *app) followCommand() *cobra.Command {
	var options postgres.Options
	var tables tableFlags
	var topics kafkaFlags
	var namespace namespaceFlag
	var reading inputFlags
	var listening listenFlags
	var command *cobra.Command
	command = &cobra.Command{
		Use:   "follow URL [ROOT]",
		Short: "Follow PostgreSQL tables or Kafka topics into a folder's subfolders, or a catalog",
		Long: `Follow PostgreSQL tables into ROOT/public.orders and so on, or Kafka topics into
ROOT/TOPIC, until interrupted. With --catalog and --namespace NS they are
NS.public_orders and so on. Run it again to go on where it stopped.

For postgres:// it checks the server, makes a publication and a replication slot,
copies the rows and then applies their changes. The server keeps its log for the
slot until 'lakeweir unfollow' drops that.

For kafka:// it commits each topic's offsets together with its rows. Records are
appended or, with --key, upserted. New fields become columns.`,
		Example: `  lakeweir follow postgres://app@localhost/shop lake --tables public.orders,public.customers
  lakeweir follow "$SHOP" lake --tables orders --format delta --partition-by 'orders=month(placed_at)' --once
  lakeweir follow "$SHOP" --publication lake --exclude-columns users=hash --catalog sqlite:lake.db --namespace shop
  lakeweir follow kafka://localhost:9092 lake --topics clicks --partition-by 'day(at)' --rejects bad.jsonl
  lakeweir follow kafka://a:9092,b:9092 lake --topics 'shop.*' --envelope debezium --schema-registry http://localhost:8081`,
		Args: func(command *cobra.Command, args []string) error { return takes(command, listening.claimAddress(args)) },
		RunE: a.action(func(ctx context.Context, args []string) (err error) {
			args = listening.claimAddress(args)
			if options.FlushEvery <= 0 {
				return usagef("--flush-every must be above zero")
			}
			isKafka := strings.HasPrefix(args[0], "kafka:")
			if err := refuseOtherSource(command, isKafka); err != nil {
				return err
			}
			if options.Namespace, err = namespace.resolve(ctx, a); err != nil {
				return err
			}
			if len(args) < 2 && options.Namespace == nil {
				return usagef("ROOT is missing; give a folder for the tables, or --catalog and --namespace")
			}
			input, err := reading.open(a, nil)
			if err != nil {
				return err
			}
			options.Options, options.Rejects, options.MaxRejects = a.options(), input.Rejects, input.MaxRejects
			options.Logger = a.serviceLog()
			if isKafka {
				follower, err := topics.follower(args[0], rootIn(args), &tables, options)
				if err != nil {
					return usageError{err}
				}
				return runFollower(ctx, a, follower, &listening, describeTopic)
			}
			if err := tables.resolve(&options); err != nil {
				return usageError{err}
			}
			follower, err := postgres.NewFollower(args[0], rootIn(args), options)
			if err != nil {
				return usageError{err}
			}
			return runFollower(ctx, a, follower, &listening, describeMirror)
		}),
	}
	tables.add(command, &options)
	topics.add(command)
	namespace.add(command)
	listening.add(command, "")
	flags := command.Flags()
	flags.Lookup("listen").NoOptDefVal = defaultAddress
	flags.BoolVar(&options.Once, "once", false, "stop when the tables have caught up")
	flags.BoolVar(&options.CopyAgain, "copy-again", false, "replace each table's rows with a new copy, from a new slot or from --start")
	flags.DurationVar(&options.FlushEvery, "flush-every", 10*time.Second, "how long a change may wait before it is in its table")
	flags.StringVar(&options.StateDir, "state-dir", "", "local `folder` for key indexes (default: below ROOT)")
	flags.StringVar(&reading.rejects, "rejects", "", "add rows that a table cannot hold to `FILE` as JSON Lines, and go on")
	flags.Var(rowCount(&reading.maxRejects), "max-rejects", "stop if more than N rows are rejected (default: no limit)")
	return command
}

// claimAddress returns the arguments without the value of --listen. Since that may
// be left out, the parser takes it for an argument unless it follows an equals sign.
func (f *listenFlags) claimAddress(args []string) []string {
	i := slices.IndexFunc(args, regexp.MustCompile(`^[^/=]*:\d+$`).MatchString)
	if f.address == "" || i < 1 {
		return args
	}
	f.address = args[i]
	return slices.Concat(args[:i], args[i+1:])
}

// follower is one of any source, whose result for a table is an R.
type follower[R any] interface {
	Run(ctx context.Context) ([]R, error)
	Handler(token string) http.Handler
}

func runFollower[R any](ctx context.Context, a *app, follower follower[R], listening *listenFlags, describe func(R) string) error {
	group, running := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(running)
	defer stop()
	if listening.address != "" {
		listener, err := listening.listen(ctx, a)
		if err != nil {
			return err
		}
		group.Go(func() error { return serveHTTP(running, listener, follower.Handler(listening.token), a.serviceLog()) })
	}
	results, err := follower.Run(running)
	stop()
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted before the tables had caught up; run it again to go on")
	}
	if err := errors.Join(err, group.Wait()); err != nil {
		return err
	}
	for _, r := range results {
		a.report(r, describe(r))
	}
	return nil
}

func describeMirror(r postgres.TableResult) string {
	line := fmt.Sprintf("%s: copied %s, applied %s", r.Name, counted(r.RowsCopied, "row"), counted(r.Changes, "change"))
	if r.RowsRejected > 0 {
		line += ", rejected " + counted(r.RowsRejected, "row")
	}
	if r.LeftOut != "" {
		line += "; left out: " + r.LeftOut
	}
	return line
}

// rootIn returns the argument after the URL, if there is one.
func rootIn(args []string) string {
	if len(args) < 2 {
		return ""
	}
	return args[1]
}
