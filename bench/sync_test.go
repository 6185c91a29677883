package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events/embedded"
)

// BenchmarkSharedSync compares the ways in which sessions could share syncs on
// one replica. Each session makes guarded appends of half a turn's content, one
// after the other: alone, or in an atomic batch with the others of its stream,
// which the server stores under one sync. With no sync at all is the ceiling.
func BenchmarkSharedSync(b *testing.B) {
	const appends = 20
	for _, c := range []struct {
		way               string
		streams, sessions int
	}{
		{"alone", 1, 64}, {"alone", 4, 64}, {"alone", 16, 64}, {"batch", 1, 64}, {"batch", 4, 64}, {"unsynced", 4, 64},
		{"alone", 4, 640}, {"batch", 4, 640},
	} {
		b.Run(fmt.Sprintf("%s/streams=%d/sessions=%d", c.way, c.streams, c.sessions), func(b *testing.B) {
			node := must(embedded.Open(context.Background(), b.TempDir()))
			defer node.Close()
			js := must(jetstream.New(node.Conn()))
			var groups [][]*writer
			for n := range c.streams {
				config := jetstream.StreamConfig{Name: fmt.Sprint("S", n), Subjects: []string{fmt.Sprint(n, ".*")}, AllowAtomicPublish: c.way == "batch"}
				if c.way == "unsynced" {
					config.PersistMode = jetstream.AsyncPersistMode
				}
				must(js.CreateStream(context.Background(), config))
				for i := range c.sessions / c.streams {
					if i == 0 || c.way != "batch" {
						groups = append(groups, nil)
					}
					groups[len(groups)-1] = append(groups[len(groups)-1], &writer{subject: fmt.Sprint(n, ".", i)})
				}
			}
			for b.Loop() {
				var all sync.WaitGroup
				for _, group := range groups {
					all.Go(func() {
						for range appends {
							appendTogether(b, node.Conn(), group)
						}
					})
				}
				all.Wait()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*c.sessions*appends)/b.Elapsed().Seconds(), "appends/s")
		})
	}
}

type writer struct {
	subject string
	last    uint64
}

// appendTogether makes one append for each writer, and waits for one acknowledgement.
func appendTogether(b *testing.B, conn *nats.Conn, group []*writer) {
	id := nats.NewInbox()
	var ack jetstream.PubAck
	for i, w := range group {
		msg := &nats.Msg{Subject: w.subject, Data: []byte(text((replySize + resultSize) / 2)), Header: nats.Header{}}
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.last, 10))
		if len(group) > 1 {
			msg.Header.Set("Nats-Batch-Id", id)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
		if i < len(group)-1 {
			must(0, conn.PublishMsg(msg))
			continue
		}
		if len(group) > 1 {
			msg.Header.Set("Nats-Batch-Commit", "1")
		}
		if reply := must(conn.RequestMsg(msg, time.Minute)); json.Unmarshal(reply.Data, &ack) != nil || ack.Sequence == 0 {
			b.Errorf("the append was answered with %s", reply.Data)
		}
	}
	for i, w := range group {
		w.last = ack.Sequence - uint64(len(group)-1-i)
	}
}
