package runners

import (
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/mcp"
)

// MCPServer is a program, with Command, or a server of streamable HTTP, with URL. No variable in it is expanded.
type MCPServer struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// LendMCP gives a session and its children further servers, for the runs that this runtime
// takes up from now on, in place of any that it lent them before. The servers are not recorded, and their
// credentials are redacted. A program is confined, and a server of the same name in an MCP file replaces it.
func (rt *Runtime) LendMCP(id events.SessionID, servers []MCPServer) error {
	var given []mcp.Server
	for _, s := range servers {
		given = append(given, mcp.Server{Name: s.Name, Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers})
	}
	checked, err := mcp.Checked(given)
	if err == nil {
		rt.host.Lend(id, checked)
	}
	return err
}
