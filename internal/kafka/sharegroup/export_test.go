package sharegroup

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// StartsBeforeEnd reports whether the broker would start a group anywhere but at the end.
func StartsBeforeEnd(ctx context.Context, broker kmsg.Requestor, group string) bool {
	reset, err := describeSetting(ctx, broker, group, resetSetting)
	return err == nil && !reset.startsAtEnd()
}

var CompareMessageIDs = compareMessageIDs
