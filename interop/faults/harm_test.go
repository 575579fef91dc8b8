//go:build interop && unix

package faults

import (
	"context"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// slowRate is in bytes a second, for all nine workers together.
	slowRate = 200_000
	// The link is down for so long that the groups put every worker out.
	cutFor = sessionTimeout * 4 / 3
	// javaStint is the number of faults for which the Java member stays, or stays
	// away. It does not divide a round, so each round has it at other faults.
	javaStint = 6
)

// fault is one kind of harm. strike feeds about that many rows, so that the harm
// meets work in hand.
type fault struct {
	name   string
	strike func(r *run, rows int)
}

var faults = []fault{
	toWorkers("killed", committing, (*worker).kill),
	toBroker("killed", "kill"),
	toWorkers("frozen", committing, (*worker).freeze),
	toWorkers("killed", holding, (*worker).kill),
	{"partitions added", (*run).addPartitions},
	toWorkers("replaced", holding, (*worker).dismiss),
	toBroker("restarted", "stop"),
	toWorkers("frozen", holding, (*worker).freeze),
	{"partitions added", (*run).addPartitions},
	{"link slowed and cut", (*run).harmLink},
	toWorkers("killed", committing, (*worker).kill),
}

// toWorkers is harm to one worker of each crew.
func toWorkers(what, stage string, harm func(*worker)) fault {
	return fault{"worker " + what + " while " + stage, func(r *run, rows int) { r.catch(stage, harm, rows) }}
}

// toBroker takes a command of scripts/kafka.
func toBroker(what, command string) fault {
	return fault{"broker " + what, func(r *run, rows int) { r.harmBroker(command, rows) }}
}

// catch feeds rows, and returns when a worker of each crew has been harmed.
func (r *run) catch(stage string, harm func(*worker), rows int) {
	for _, c := range r.crews {
		c.arm(stage, harm)
	}
	r.feed(rows)
	r.until("a worker of each crew to be "+stage, func(context.Context) bool {
		// The Java member may have copied every row while the workers were out of the group.
		if r.someCrew(func(c *crew) bool { return c.trap != nil && c.distinct == r.fed }) {
			r.feed(min(int(r.partitions)*messageRows, totalRows-r.fed))
			time.Sleep(time.Second)
		}
		return !r.someCrew(func(c *crew) bool { return c.trap != nil })
	})
}

// harmBroker takes the next broker down during work, sees work go on without
// it, and starts it again.
func (r *run) harmBroker(command string, rows int) {
	r.awaitReplicas()
	r.victim = r.victim%3 + 1
	r.catch(holding, (*worker).spare, rows*2/3)
	r.kafka(command, strconv.Itoa(r.victim))
	r.log("broker %d is down", r.victim)
	r.catch(committing, (*worker).spare, rows/3)
	r.log("work goes on without it")
	r.kafka("start", strconv.Itoa(r.victim))
}

func (r *run) awaitReplicas() {
	r.until("every replica to be in sync", func(ctx context.Context) bool {
		topics, err := r.kit.Admin.ListTopicsWithInternal(ctx)
		for _, topic := range topics {
			for _, p := range topic.Partitions {
				if len(p.ISR) < 3 {
					return false
				}
			}
		}
		return err == nil
	})
}

// addPartitions gives the input one more, and writes to it before the workers know.
func (r *run) addPartitions(rows int) {
	r.partitions++
	r.until("the input to have a new partition", func(ctx context.Context) bool {
		_, _ = r.kit.Admin.UpdatePartitions(ctx, int(r.partitions), r.input) // refused once it is done
		return r.allBrokersKnow(ctx)
	})
	r.feeder = r.kit.NewClient() // the old one would not know the partition
	r.feed(rows)
}

func (r *run) allBrokersKnow(ctx context.Context) bool {
	for node := 1; node <= 3; node++ {
		req := kmsg.NewPtrMetadataRequest()
		req.Topics = []kmsg.MetadataRequestTopic{{Topic: &r.input}}
		resp, err := req.RequestWith(ctx, r.kit.Client.Broker(node))
		if err != nil || len(resp.Topics[0].Partitions) != int(r.partitions) {
			return false
		}
	}
	return true
}

// harmLink sees work go on over a slow link, and cuts it with rows on their way.
func (r *run) harmLink(rows int) {
	r.link.SetRate(slowRate)
	r.catch(committing, (*worker).spare, rows)
	r.link.Cut()
	time.Sleep(cutFor)
	r.link.Restore()
	r.link.SetRate(0)
}

// toggleJava has the Java member join two of the groups, or leave them. While it
// is there, the brokers assign their partitions. It shares the work of Listen. In
// the group of the transactions it reads another topic, as it would repeat rows.
func (r *run) toggleJava() {
	listen, tx := r.crews[0], r.crews[1]
	if r.java != nil {
		r.log("the Java member leaves")
		r.java.leave()
		r.checkJava(listen.group, tx.group)
		r.java = nil
		return
	}
	r.log("a Java member joins")
	r.java = startJava(r.t, r.kit.Brokers, listen.group+":"+r.input+":"+listen.output, tx.group+":"+r.kit.Topic(1))
	r.until("the Java member to have partitions", func(context.Context) bool { return r.checkJava(listen.group, tx.group) })
}

// checkJava reports whether it has partitions in all the groups.
func (r *run) checkJava(groups ...string) (assigned bool) {
	assigned = true
	for _, group := range groups {
		partitions, failure := r.java.state(group)
		if failure != "" {
			r.t.Errorf("the Java member of %s failed: %s", group, failure)
		}
		assigned = assigned && len(partitions) > 0
	}
	return assigned
}
