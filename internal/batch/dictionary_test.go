package batch_test

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
)

func TestCodesDoNotOutliveTheirTexts(t *testing.T) {
	refill := func(v *batch.Vector) {
		for v.Len() < 4 {
			v.AppendString("other")
		}
	}
	for name, change := range map[string]func(v *batch.Vector){
		"append":   func(v *batch.Vector) { v.AppendNull() },
		"reset":    func(v *batch.Vector) { v.Reset(batch.Text); refill(v) },
		"truncate": func(v *batch.Vector) { v.Truncate(3); refill(v) },
		"slice":    func(v *batch.Vector) { *v = v.Slice(1, 4); refill(v) },
		"clone":    func(v *batch.Vector) { *v = v.Clone() },
	} {
		v := &batch.Vector{Type: batch.Text}
		for _, text := range []string{"a", "b", "a", "b"} {
			v.AppendString(text)
		}
		d, codes := batch.NewDictionary(v)
		v.Spell(d, func(room []int32) { copy(room, codes) })
		if got, _ := v.Codes(); got != d {
			t.Fatal("Spell left no codes")
		}
		change(v)
		if got, _ := v.Codes(); got != nil {
			t.Errorf("the codes are still there after %s", name)
		}
	}
}
