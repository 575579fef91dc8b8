package kafkasql_test

import "testing"

func TestAShareListenerGetsALargeMessageWhole(t *testing.T) {
	const rows = 4000 // more than are decoded at once
	r := newRig(t)
	topic := r.topicOf(bulkOf(sparse(0, rows)))
	l := r.listen(r.openShare(topic), "SELECT * FROM "+topic, byCount(10))
	if got := len(l.next().Rows); got != rows {
		t.Errorf("the batch has %d of the message's %d rows", got, rows)
	}
	l.answers <- nil
	l.stop()
}
