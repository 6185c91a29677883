// Command dbos drives DBOS Transact: on the PostgreSQL that its argument names or, with none, on SQLite.
package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
	"github.com/jackc/pgx/v5"

	"github.com/spool-runtime/spool/bench/peers/internal/workload"
)

// sqlite has the settings that DBOS gives its own handles, but for synchronous, which it would set to NORMAL.
const sqlite = "store/dbos.db?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=foreign_keys(ON)" +
	"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"

func main() { workload.Main(drive) }

func drive(steps *workload.Steps) (err error) {
	// With a version given, DBOS does not hash its own executable as it starts.
	config := dbos.Config{AppName: "peers", ApplicationVersion: "1", Logger: slog.Default()}
	slog.SetLogLoggerLevel(slog.LevelWarn)
	if len(os.Args) > 1 {
		config.DatabaseURL = os.Args[1]
		err = workload.Await(func() error { return ping(config.DatabaseURL) })
	} else if config.SQLiteSystemDB, err = sql.Open("sqlite", sqlite); err == nil {
		config.SQLiteSystemDB.SetMaxOpenConns(8)
		config.SQLiteSystemDB.SetMaxIdleConns(4)
	}
	if err != nil {
		return err
	}
	ctx, err := dbos.NewContext(context.Background(), config)
	if err != nil {
		return err
	}
	agent := func(ctx dbos.Context, s workload.Session) (string, error) {
		return steps.Converse(s, func(step func() string) (string, error) {
			return dbos.RunAsStep(ctx, func(context.Context) (string, error) { return step(), nil }, dbos.WithStepName("step"))
		})
	}
	dbos.RegisterWorkflow(ctx, agent, dbos.WithWorkflowName("agent"))
	if err := dbos.Launch(ctx); err != nil {
		return err
	}
	err = steps.Serve(os.Stdin, os.Stdout, func(s workload.Session) (string, error) {
		handle, err := dbos.RunWorkflow(ctx, agent, s, dbos.WithWorkflowID(s.ID))
		if err != nil {
			return "", err
		}
		return handle.GetResult()
	})
	return errors.Join(err, dbos.Shutdown(ctx, time.Minute))
}

func ping(url string) error {
	conn, err := pgx.Connect(context.Background(), url)
	if err != nil {
		return err
	}
	return conn.Close(context.Background())
}
