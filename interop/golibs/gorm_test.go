package golibs_test

import (
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"github.com/kafkasql/kafkasql"
)

type Order struct {
	ID       int64
	Total    float64
	City     string `gorm:"column:customer.city"`
	Invoices []Invoice
}

type Invoice struct {
	ID      int64 `gorm:"autoIncrement:false"`
	OrderID int64
}

func (s shop) gorm(dsn string) *gorm.DB {
	s.t.Helper()
	db, err := gorm.Open(postgres.New(postgres.Config{Conn: s.keep(sql.Open("kafka", dsn))}), &gorm.Config{Logger: logger.Discard})
	s.ok(err)
	return db
}

func TestGORMFinds(t *testing.T) {
	s := newShop(t)
	s.ok(s.Produce("invoices", `{"id":7,"order_id":2}`))
	db := s.gorm(s.DSN())
	const first, second, third = "{1 40 Oslo []}", "{2 250.5 Lima []}", "{3 120 Oslo []}"
	for want, query := range map[string]*gorm.DB{
		first + " " + second + " " + third: db,
		first + " " + third:                db.Where(&Order{City: "Oslo"}),
		second + " " + third:               db.Where("status LIKE ? AND id IN ?", "p%", []int{1, 2, 3}),
		first + " " + second:               db.Not(map[string]any{"status": "paid"}).Or("total > @least", sql.Named("least", 200)),
		third:                              db.Order("total DESC").Limit(1).Offset(1),
		second:                             db.Session(&gorm.Session{PrepareStmt: true, QueryFields: true}).Where(2),
		"{2 250.5 Lima [{7 2}]}":           db.Preload("Invoices").Where(2),
		"{0 0 Oslo []} {0 0 Lima []}":      db.Select("City").Limit(2),
		"":                                 db.Where("id IN ?", []int{}),
	} {
		var orders []Order
		s.ok(query.Find(&orders).Error)
		s.want(orders, "["+want+"]")
	}

	var one, last Order
	s.ok(db.First(&one, 2).Error)
	s.ok(db.Last(&last).Error)
	s.want([]Order{one, last}, "["+second+" "+third+"]")
	s.want(db.Take(&Order{}, 9).Error, gorm.ErrRecordNotFound.Error())

	generic, err := gorm.G[Order](db).Where("id = ?", 1).First(t.Context())
	s.ok(err)
	s.want(generic, first)

	var orders []Order
	var sizes []int
	s.ok(db.FindInBatches(&orders, 2, func(*gorm.DB, int) error {
		sizes = append(sizes, len(orders))
		return nil
	}).Error)
	s.want(sizes, "[2 1]")
}

func TestGORMCountsAndRunsRawSQL(t *testing.T) {
	s := newShop(t)
	db := s.gorm(s.DSN())
	var paid, cities int64
	s.ok(db.Model(&Order{}).Where("status = ?", "paid").Count(&paid).Error)
	s.ok(db.Model(&Order{}).Where("id <> 2").Distinct("City").Count(&cities).Error)
	s.want([]int64{paid, cities}, "[2 1]")

	var ids []int
	s.ok(db.Model(&Order{}).Pluck("ID", &ids).Error)
	s.want(ids, "[1 2 3]")

	var sums []map[string]any
	s.ok(db.Table("orders").Select("status, sum(total) AS revenue").Group("status").Having("count(*) > ?", 1).Find(&sums).Error)
	s.want(sums, "[map[revenue:370.5 status:paid]]")

	var orders []Order
	s.ok(db.Raw("SELECT * FROM orders WHERE total > ? WITH (StartFrom = -1)", 0).Scan(&orders).Error)
	s.want(orders, "[{3 120 Oslo []}]")
}

func TestGORMCreates(t *testing.T) {
	s := newShop(t)
	db := s.gorm(s.DSN())
	s.ok(db.Create(&Invoice{ID: 1, OrderID: 10}).Error)
	s.want(db.Create([]Invoice{{2, 20}, {0, 30}}).RowsAffected, "2")
	s.want(db.CreateInBatches([]Invoice{{4, 40}, {5, 50}, {6, 60}}, 2).RowsAffected, "3")
	s.ok(db.Table("invoices").Create(map[string]any{"id": 7}).Error)
	s.invoices(`{"id":1,"order_id":10} {"id":2,"order_id":20} {"id":0,"order_id":30} ` +
		`{"id":4,"order_id":40} {"id":5,"order_id":50} {"id":6,"order_id":60} {"id":7}`)

	// For a zero among other IDs, GORM sends DEFAULT and expects an ID to be generated.
	s.fails(db.Create([]Order{{ID: 4}, {}}).Error, kafkasql.ErrUnsupported)
	s.fails(db.Save(&Invoice{ID: 1}).Error, kafkasql.ErrUnsupported)
	s.fails(db.Delete(&Invoice{ID: 1}).Error, kafkasql.ErrUnsupported)
}

func TestGORMReadsBackWhatItWrote(t *testing.T) {
	s := newShop(t)
	type Invoice struct {
		gorm.Model
		Key    string `gorm:"column:_key"`
		City   string `gorm:"column:customer.city"`
		Note   *string
		Lines  kafkasql.JSON[[]map[string]int]
		Offset int64 `gorm:"column:_offset;->"`
	}
	db := s.gorm(s.DSN()).Session(&gorm.Session{SkipDefaultTransaction: true})
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	written := Invoice{Model: gorm.Model{ID: 1, CreatedAt: at, UpdatedAt: at}, Key: "k", City: "Oslo"}
	s.ok(db.Create(&written).Error)
	written.ID, written.Lines.V, written.Lines.Valid = 2, []map[string]int{{"tea": 2}}, true
	s.ok(db.Clauses(clause.Returning{}).Create(&written).Error)
	s.want(written.Offset, "1")

	var read Invoice
	s.ok(db.Where("created_at = ?", at).Last(&read).Error)
	s.want(read, fmt.Sprint(written))
}

func TestGORMTransactions(t *testing.T) {
	s := newShop(t)
	db := s.gorm(s.groupDSN())
	errUndo := errors.New("undo")
	invoiceTwo := func(outcome error) error {
		return db.Transaction(func(tx *gorm.DB) error {
			var orders []Order
			s.ok(tx.Limit(2).Find(&orders).Error)
			// Several batches make a nested transaction.
			s.ok(tx.CreateInBatches([]Invoice{{1, orders[0].ID}, {2, orders[1].ID}}, 1).Error)
			s.ok(tx.Exec("CALL CommitOffset()").Error)
			return outcome
		})
	}
	s.want(invoiceTwo(errUndo), "undo")
	s.committed(0)
	s.ok(invoiceTwo(nil))
	s.committed(2)

	// GORM does not look at the error of its ROLLBACK TO.
	s.fails(db.Transaction(func(tx *gorm.DB) error {
		s.want(tx.Transaction(func(inner *gorm.DB) error {
			s.ok(inner.Create(&Invoice{3, 3}).Error)
			return errUndo
		}), "undo")
		return nil
	}), kafkasql.ErrTxAborted)
	s.invoices(`{"id":1,"order_id":1} {"id":2,"order_id":2}`)
}

func TestGORMCommitsOnOneConnection(t *testing.T) {
	s := newShop(t)
	s.ok(s.gorm(s.groupDSN()).Connection(func(conn *gorm.DB) error {
		conn = conn.Session(&gorm.Session{})
		s.ok(conn.Take(&Order{}).Error)
		return conn.Exec("CALL CommitOffset()").Error
	}))
	s.committed(1)
}
