package kafkasql_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// listenFor returns the first n rows of a ListenAs, or those before its error.
func listenFor[T any](db *sql.DB, query string, opts kafkasql.ListenOptions, n int) (rows []T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	err = kafkasql.ListenAs(ctx, db, query, opts, func(_ context.Context, batch []T) error {
		if rows = append(rows, batch...); len(rows) >= n {
			cancel()
		}
		return nil
	})
	return rows, err
}

// firstAs returns the JSON of a query's first row, as a new group gets it in a T.
func firstAs[T any](r *rig, query string) (string, error) {
	_, inGroup := r.group()
	rows, err := listenFor[T](r.open(inGroup), query, byCount(1), 1)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(rows[0])
	return string(text), err
}

func wantFirst[T any](r *rig, query, want string) {
	r.t.Helper()
	if got, err := firstAs[T](r, query); err != nil || got != want {
		r.t.Errorf("%s\n got %s, %v\nwant %s", query, got, err, want)
	}
}

func wantRefused[T any](r *rig, query string, parts ...string) {
	r.t.Helper()
	_, err := firstAs[T](r, query)
	r.is(err, kafkasql.ErrScan, parts...)
}

type identified struct{ ID int }

func TestListenAsMatchesFieldsToColumns(t *testing.T) {
	r := newRig(t)
	from := " FROM " + r.topicOf(`{"id":7,"userName":"Ann","customer":{"city":"Oslo"},"tags":["a"],"note":null,"at":"2026-01-02T03:04:05Z"}`)
	type order struct {
		identified
		Name     string `db:"userName"`
		Username string
		City     string `db:"customer.city"`
		Customer *struct{ City string }
		Tags     kafkasql.JSON[[]string]
		Note     *string
		Text     sql.NullString `db:"note"`
		At       time.Time
		Offset   int64 `db:"_offset"`
		Local    int   `db:"-"`
		_        int
	}
	wantFirst[order](r, "SELECT *"+from, `{"ID":7,"Name":"Ann","Username":"Ann","City":"Oslo","Customer":{"City":"Oslo"},"Tags":{"V":["a"],"Valid":true},`+
		`"Note":null,"Text":{"String":"","Valid":false},"At":"2026-01-02T03:04:05Z","Offset":0,"Local":0}`)
	wantFirst[*identified](r, "SELECT *"+from, `{"ID":7}`)
	wantFirst[identified](r, `SELECT 1 AS id, 2 AS "ID"`+from, `{"ID":2}`)
	wantFirst[string](r, "SELECT id"+from, `"7"`)
	wantFirst[kafkasql.JSON[identified]](r, "SELECT _json"+from, `{"V":{"ID":7},"Valid":true}`)
	// A declared column is there before any message has it.
	wantFirst[struct{ Coupon *string }](r, "SELECT *"+from+" WITH (Columns = 'coupon TEXT')", `{"Coupon":null}`)
}

func TestListenAsLeavesNoFieldEmptyWithoutAWord(t *testing.T) {
	r := newRig(t)
	from := " FROM " + r.topicOf(`{"id":7,"total":1,"customer":{"city":"Oslo"}}`)
	type misspelt struct {
		Total *int `db:"totl"`
	}
	wantRefused[misspelt](r, "SELECT *"+from, "field Total", `"totl"`, `did you mean "total"`)
	wantRefused[struct{ Coupon *string }](r, "SELECT *"+from, `"Coupon"`, "Columns")
	wantRefused[struct{ Customer struct{ Town string } }](r, "SELECT *"+from, `"Customer.Town"`)
	wantRefused[struct{ Customer struct{ city string } }](r, "SELECT *"+from, `"Customer"`)
	wantRefused[struct{ id int }](r, "SELECT *"+from, "no exported field")
	wantRefused[struct{ *identified }](r, "SELECT *"+from, "not exported")
	wantRefused[identified](r, "SELECT id, total AS id"+from, "2 columns", "AS")
	wantRefused[struct {
		Total int
		ID    time.Time
	}](r, "SELECT *"+from, `offset 0, column "id"`, "time.Time")
	wantRefused[int](r, "SELECT customer.city"+from, `column "customer.city"`, "Oslo")
	wantRefused[map[string]string](r, "SELECT customer"+from, `column "customer"`, "kafkasql.JSON")
	wantRefused[int](r, "SELECT id, total"+from, "one column")
}

// All the rows of a batch would get the last one's text.
func TestListenAsRefusesRawBytes(t *testing.T) {
	r := newRig(t)
	query := "SELECT name FROM " + r.topicOf(`{"name":"Ann"}`)
	wantRefused[sql.RawBytes](r, query, "sql.RawBytes", "[]byte")
	wantRefused[struct{ Name sql.RawBytes }](r, query, "sql.RawBytes", "[]byte")
	wantRefused[struct{ Name *sql.RawBytes }](r, query, "sql.RawBytes", "[]byte")
	wantFirst[[]byte](r, query, `"QW5u"`)
}

func TestListenAsGoesOnWhenMessagesGainFields(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"id":0}`)
	group, inGroup := r.group()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	type row struct {
		kafkasql.Meta
		ID int
	}
	var got []string
	r.ok(kafkasql.ListenAs(ctx, r.open(inGroup), "SELECT * FROM "+topic, byCount(1), func(_ context.Context, rows []row) error {
		got = append(got, fmt.Sprint(rows[0].ID, "@", rows[0].Offset))
		switch len(got) {
		case 1:
			rows[0].ID = -1 // the next attempt must not see this
			return errHandler
		case 2:
			r.Send(topic, 0, `{"added":true,"id":10}`)
		default:
			cancel()
		}
		return nil
	}))
	if want := []string{"0@0", "0@0", "10@1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	r.committed(group, topic, 2)
}

func TestListenAsCommitsNothingPastARowThatDoesNotFit(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"id":0}`, `{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":null}`, `{"id":5}`)
	query := "SELECT id FROM " + topic + " WHERE id IS DISTINCT FROM 3"
	for _, commitOnRead := range []bool{false, true} {
		group, inGroup := r.group()
		db, opts := r.open(inGroup), byCount(2)
		opts.CommitOnRead = commitOnRead
		rows, err := listenFor[identified](db, query, opts, 9)
		if e := r.is(err, kafkasql.ErrScan, "NULL"); e.Column != "id" || e.Topic != topic || e.Partition != 0 || e.Offset != 4 || len(rows) != 2 {
			t.Errorf("got %v and %v", rows, err)
		}
		r.committed(group, topic, 2)

		mended, err := listenFor[sql.NullInt64](db, query, byCount(1), 3)
		if got := fmt.Sprint(mended, err); got != "[{2 true} {0 false} {5 true}] <nil>" {
			t.Errorf("after the fix, got %s", got)
		}
	}
}

func TestListenAsReleasesASharedMessageThatDoesNotFit(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"id":0}`, `{"id":null}`)
	db := r.openShare(topic)
	_, err := listenFor[identified](db, "SELECT id FROM "+topic, kafkasql.ListenOptions{CommitOnRead: true}, 9)
	r.is(err, kafkasql.ErrScan, "offset 1")
	r.want(db, "SELECT id FROM "+topic+" LIMIT 2", "0 NULL")
}
