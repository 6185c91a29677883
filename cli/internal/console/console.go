// Package console is the web page of `spool serve`: static files that call its HTTP API.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed assets
var assets embed.FS

// Handler serves the page. It holds no data, so it needs no token.
func Handler() http.Handler {
	root, err := fs.Sub(assets, "assets")
	if err != nil {
		panic(err) // the directory is embedded
	}
	return http.FileServerFS(root)
}
