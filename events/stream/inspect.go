package stream

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Setup is what a client can learn of how safely the store is kept.
type Setup struct {
	// Version is that of the server that this connection has reached.
	Version                       string
	Clustered, TLS, Authenticated bool
	// CertificateEnds is when the server's certificate expires.
	CertificateEnds time.Time
	// Replicas is the least that any of the streams has.
	Replicas int
	// Behind names the servers none of whose replicas is current.
	Behind []string
	// Lossy names the logs, the inbox and the blob stream if they are set to drop messages, or not to sync them.
	Lossy []string
	// InboxOutdated says that a client can empty the inbox, or that its upgrade was cut short.
	InboxOutdated bool
	// Sync is nil unless the account imports the system service that tells.
	Sync *SyncSetting
}

// Setup describes the server and the streams as they were when the store was opened.
func (s *Store) Setup(ctx context.Context) Setup {
	setup := Setup{
		Version: s.conn.ConnectedServerVersion(), Clustered: s.conn.ConnectedClusterName() != "",
		Authenticated: s.conn.AuthRequired() && presentsCredentials(s.conn), Replicas: maxReplicas, InboxOutdated: s.InboxOutdated(),
	}
	if state, err := s.conn.TLSConnectionState(); err == nil && len(state.PeerCertificates) > 0 {
		setup.TLS, setup.CertificateEnds = true, state.PeerCertificates[0].NotAfter
	}
	// A server that was killed is not marked offline for minutes, and a busy one lags in a stream now and then.
	current := map[string]bool{}
	for _, stream := range s.streams() {
		info := stream.CachedInfo()
		setup.Replicas = min(setup.Replicas, info.Config.Replicas)
		if stream != s.registers && lossy(info.Config) {
			setup.Lossy = append(setup.Lossy, info.Config.Name)
		}
		if info.Cluster == nil {
			continue
		}
		current[info.Cluster.Leader] = true
		for _, peer := range info.Cluster.Replicas {
			current[peer.Name] = current[peer.Name] || peer.Current
		}
	}
	maps.DeleteFunc(current, func(_ string, current bool) bool { return current })
	setup.Behind = slices.Sorted(maps.Keys(current))
	setup.Sync = s.SyncSetting(ctx)
	return setup
}

// presentsCredentials finds out a server that asks for credentials, and has a user for those who give none.
func presentsCredentials(conn *nats.Conn) bool {
	o := &conn.Opts
	return strings.Contains(conn.ConnectedUrl(), "@") || o.User != "" || o.UserInfo != nil || o.Token != "" || o.TokenHandler != nil ||
		o.SignatureCB != nil || o.UserJWT != nil || o.TLSCertCB != nil || o.TLSConfig != nil && (len(o.TLSConfig.Certificates) > 0 || o.TLSConfig.GetClientCertificate != nil)
}

func lossy(c jetstream.StreamConfig) bool {
	return c.Storage != jetstream.FileStorage || c.PersistMode == jetstream.AsyncPersistMode || c.MaxAge > 0 ||
		c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject || c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0)
}
