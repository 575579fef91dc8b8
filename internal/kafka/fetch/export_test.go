package fetch

const (
	EndedWindow      = endedWindow
	EndedDuration    = endedDuration
	EndedIdle        = endedIdle
	EndedMaxTime     = endedMaxTime
	EndedMaxMessages = endedMaxMessages

	FirstFetch    = firstFetch
	PrefetchBytes = prefetchBytes
	SampleBytes   = sampleBytes
)

func (r *Reader) Done() <-chan struct{} { return r.done }
