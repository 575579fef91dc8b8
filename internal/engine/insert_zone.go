package engine

import (
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// applyZone reads in the session's zone the values for TIMESTAMPTZ columns that name none.
// The encoders would take them for UTC. A value that is no time is left for them to refuse.
func (in *insert) applyZone(values []batch.Value) {
	zone := in.st.env.Zone
	if zone == nil || zone == time.UTC {
		return
	}
	for i, t := range in.writer.Types() {
		switch v := values[i]; {
		case t != batch.TimestampTZ || v.Null:
		case v.Type == batch.Text:
			if instant, err := batch.ParseIn(t, v.Bytes, zone); err == nil {
				values[i] = instant
			}
		case v.Type == batch.Timestamp || v.Type == batch.Date:
			if wall, err := batch.Convert(v, batch.Timestamp); err == nil {
				values[i] = batch.InZone(wall, zone)
			}
		}
	}
}
