//go:build linux

package main

// system is a runtime under test. Its commands run in a fresh directory, and $CACHE stands for where things are installed.
type system struct {
	id, name string
	// ours leaves it out of the peers.
	ours  bool
	needs []part
	// prepare is not timed. The server, if any, and the driver start at the same moment.
	prepare, server, driver []string
	env                     []string
	// kept is the directory whose growth is counted.
	kept string
}

var systems = []system{
	{id: "spool", name: "Spool", ours: true, needs: []part{spoolDriver}, driver: []string{"$CACHE/bin/spool"}, kept: "store"},
	{id: "projector", name: "Spool, with projections", ours: true, needs: []part{spoolDriver}, driver: []string{"$CACHE/bin/spool", "store/projections"}, kept: "store"},
	{id: "dbos-sqlite", name: "DBOS, SQLite", needs: []part{goDriver("dbos")}, driver: []string{"$CACHE/bin/dbos"}, kept: "store"},
	{
		id: "dbos-postgres", name: "DBOS, PostgreSQL", needs: []part{goDriver("dbos"), conda("postgresql", "18")},
		prepare: []string{"$CACHE/postgresql/bin/initdb", "--pgdata=store", "--username=dbos", "--auth=trust", "--encoding=UTF8"},
		server:  []string{"$CACHE/postgresql/bin/postgres", "-D", "store", "-k", "", "-c", "fsync=on", "-c", "synchronous_commit=on"},
		driver:  []string{"$CACHE/bin/dbos", "postgres://dbos@127.0.0.1:5432/postgres"},
		kept:    "store/base", // the write-ahead log is used again
	},
	{
		id: "restate", name: "Restate", needs: []part{goDriver("restate"), npm("drivers/restate")},
		server: []string{"$CACHE/drivers/restate/node_modules/@restatedev/restate-server-linux-$ARCH/bin/restate-server", "--base-dir=store"},
		env:    []string{"RESTATE_DISABLE_TELEMETRY=true", "RESTATE_LOG_FILTER=error", "RESTATE_LISTEN_MODE=tcp"},
		driver: []string{"$CACHE/bin/restate"}, kept: "store",
	},
	{id: "langgraph", name: "LangGraph JS, SQLite", needs: []part{conda("nodejs", "24"), npm("drivers/langgraph")}, driver: []string{"$CACHE/nodejs/bin/node", "$CACHE/drivers/langgraph/driver.js"}, kept: "store"},
	{
		id: "temporal", name: "Temporal, dev server", needs: []part{goDriver("temporal"), conda("temporalio-cli", "1")},
		server: []string{
			"$CACHE/temporalio-cli/bin/temporal", "server", "start-dev", "--headless", "--log-level=error", "--ip=127.0.0.1", "--db-filename=store/temporal.db",
			"--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL",
			"--dynamic-config-value=system.enableActivityEagerExecution=true", "--dynamic-config-value=history.transferProcessorMaxPollRPS=10000",
		},
		driver: []string{"$CACHE/bin/temporal"}, kept: "store",
	},
}
