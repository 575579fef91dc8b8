package sys

import (
	"cmp"
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

var brokers = &Table{
	Name: "sys_brokers", Description: "The brokers that are up.",
	Columns: []schema.Column{number("Id"), text("Host"), number("Port"), text("Rack")},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		found, err := e.Cluster().Client.Brokers(ctx)
		if !e.SeesHosts() && need.any("Host", "Port") {
			e.Cluster().Notice("Host and Port are NULL: the brokers' addresses need admin rights in the gateway")
		}
		for _, b := range found {
			if !e.SeesHosts() {
				b.Host, b.Port = "", -1
			}
			out.AppendRow(num(b.NodeID), str(b.Host), num(b.Port), str(*cmp.Or(b.Rack, new(""))))
		}
		return err
	},
}
