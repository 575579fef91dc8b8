package testkit

import "github.com/twmb/franz-go/pkg/kmsg"

// OnFetch shows answer every fetch of messages that the embedded cluster gets from now on.
// The cluster answers those for which it returns nil, and the empty ones that open a lane.
func (k *Kit) OnFetch(answer func(*kmsg.FetchRequest) kmsg.Response) {
	fake := k.Cluster.Fake()
	fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		if len(fetch.Topics) == 0 {
			return nil, nil, false
		}
		response := answer(fetch)
		return response, nil, response != nil
	})
}
