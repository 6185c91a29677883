// Package deploy has no code. Its directory holds what runs Spool on a cluster, and
// its tests start real servers from those files. The manual is docs/reference/cluster.md.
package deploy
