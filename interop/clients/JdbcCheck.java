import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import javax.xml.transform.dom.DOMSource;
import org.w3c.dom.Document;

/** Uses the gateway through PostgreSQL's JDBC driver. Run by TestJDBC. */
public class JdbcCheck {
    static final String ORDERS = System.getenv("ORDERS");
    static final String CUSTOMERS = System.getenv("CUSTOMERS");

    public static void main(String[] args) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/kafka?sslmode=require&channelBinding=require";
        try (Connection db = DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
            expect(true, db.isValid(0));
            metadata(db);
            origins(db);
            explainAsXml(db);
            preparedStatements(db);
            batchInsert(db);
            readOnly(db);
            fetchCallFetch(db);
        }
        System.out.println("all passed");
    }

    static void metadata(Connection db) throws SQLException {
        DatabaseMetaData meta = db.getMetaData();
        expect(List.of(CUSTOMERS, ORDERS), column(meta.getTables(null, "public", "%", new String[] {"TABLE"}), "TABLE_NAME"));
        expect(true, column(meta.getSchemas(), "TABLE_SCHEM").contains("public"));
        expect(List.of(), column(meta.getPrimaryKeys(null, "public", ORDERS), "COLUMN_NAME"));

        Map<String, String> types = new LinkedHashMap<>();
        ResultSet columns = meta.getColumns(null, "public", ORDERS, "%");
        while (columns.next()) {
            types.put(columns.getString("COLUMN_NAME"), JDBCType.valueOf(columns.getInt("DATA_TYPE")).getName());
        }
        expect("{id=BIGINT, customer.id=BIGINT, total=NUMERIC, weight=DOUBLE, paid=BIT, placed=TIMESTAMP, due=DATE, note=VARCHAR, "
                + "items=OTHER, _partition=BIGINT, _offset=BIGINT, _timestamp=TIMESTAMP, _key=VARCHAR}", types.toString());
    }

    static void origins(Connection db) throws SQLException {
        expect(List.of("public." + ORDERS + ".note null", "public." + ORDERS + "._offset not null", ".. unknown", ".. unknown"),
                origins(db, "SELECT note AS n, _offset, id + 1, _topic FROM " + ORDERS));
        expect(List.of("public." + CUSTOMERS + ".name null", "public." + ORDERS + ".customer.id null", ".. unknown"),
                origins(db, "SELECT name, c, count(*) FROM (SELECT \"customer.id\" AS c FROM " + ORDERS + ") o JOIN " + CUSTOMERS
                        + " ON id = c GROUP BY 1, 2"));
        expect(List.of("pg_catalog.pg_type.typname not null"), origins(db, "SELECT typname FROM pg_type"));
        expect(List.of("sys.sys_partitions.Partition null"), origins(db, "SELECT Partition FROM sys_partitions"));
        // The catalog does not have these columns.
        expect(List.of(".. unknown"), origins(db, "SELECT due FROM " + ORDERS + " WITH (Columns = 'due DATE')"));
        expect(List.of(".. unknown"), origins(db, "SELECT _offset FROM raw." + ORDERS));
    }

    static List<String> origins(Connection db, String sql) throws SQLException {
        ResultSetMetaData meta = db.createStatement().executeQuery(sql).getMetaData();
        List<String> origins = new ArrayList<>();
        for (int i = 1; i <= meta.getColumnCount(); i++) {
            origins.add(base(meta, "getBaseSchemaName", i) + "." + meta.getTableName(i) + "." + base(meta, "getBaseColumnName", i) + " "
                    + List.of("not null", "null", "unknown").get(meta.isNullable(i)));
        }
        return origins;
    }

    /** By reflection, so that this file compiles without the driver. */
    static Object base(ResultSetMetaData meta, String method, int column) throws SQLException {
        try {
            return meta.getClass().getMethod(method, int.class).invoke(meta, column);
        } catch (ReflectiveOperationException e) {
            throw new SQLException(e);
        }
    }

    /** As DBeaver reads a plan. */
    static void explainAsXml(Connection db) throws SQLException {
        ResultSet rows = db.createStatement().executeQuery("EXPLAIN (FORMAT XML, ANALYSE) SELECT id FROM " + ORDERS);
        expect(true, rows.next());
        expect("xml", rows.getMetaData().getColumnTypeName(1));
        Document plan = (Document) rows.getSQLXML(1).getSource(DOMSource.class).getNode();
        expect("Seq Scan", plan.getElementsByTagName("Node-Type").item(0).getTextContent());
        expect("5", plan.getElementsByTagName("Actual-Rows").item(0).getTextContent());
    }

    static void preparedStatements(Connection db) throws SQLException {
        String sql = "SELECT total, weight, placed, due, note FROM " + ORDERS + " WHERE id = ? AND placed > ? AND paid = ? AND total > ?";
        try (PreparedStatement select = db.prepareStatement(sql)) {
            expect("numeric", select.getMetaData().getColumnTypeName(1));
            expect("int8", select.getParameterMetaData().getParameterTypeName(1));
            // From the fifth run on, the driver names the statement and asks for binary values.
            for (int run = 0; run < 8; run++) {
                select.setInt(1, 2);
                select.setTimestamp(2, Timestamp.from(Instant.parse("2026-03-02T09:59:59Z")));
                select.setBoolean(3, true);
                select.setBigDecimal(4, new BigDecimal("1234567890123456.71"));
                ResultSet row = select.executeQuery();
                expect(true, row.next());
                expect(new BigDecimal("1234567890123456.72"), row.getBigDecimal(1));
                expect(2.5, row.getDouble(2));
                expect(Instant.parse("2026-03-02T10:00:00Z"), row.getTimestamp(3).toInstant());
                expect(LocalDate.of(2026, 4, 2), row.getObject(4, LocalDate.class));
                expect("caf\u00e9 2", row.getString(5));
                expect(false, row.next());
            }
        }
        // The JVM's zone is two hours east.
        expect(List.of("12"), query(db, "SELECT extract(hour FROM placed)::bigint AS x FROM " + ORDERS + " LIMIT 1"));
    }

    static void batchInsert(Connection db) throws SQLException {
        try (PreparedStatement insert = db.prepareStatement("INSERT INTO " + CUSTOMERS + " (id, name) VALUES (?, ?)")) {
            for (int id = 10; id < 30; id++) {
                insert.setLong(1, id);
                insert.setString(2, id % 2 == 0 ? "Shop " + id : null);
                insert.addBatch();
            }
            expect(20, Arrays.stream(insert.executeBatch()).sum());
        }
        try (Statement batch = db.createStatement()) {
            batch.addBatch("INSERT INTO " + CUSTOMERS + " (id) VALUES (30)");
            batch.addBatch("INSERT INTO " + CUSTOMERS + " (id) VALUES (1/0)");
            batch.executeBatch();
            throw new AssertionError("a batch divided by zero");
        } catch (BatchUpdateException e) {
            expect("22012", e.getSQLState());
        }
        expect(List.of("12 of 22"), query(db, "SELECT count(name) || ' of ' || count(*) AS x FROM " + CUSTOMERS));
    }

    static void readOnly(Connection db) throws SQLException {
        db.setAutoCommit(false);
        db.setReadOnly(true);
        db.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        try {
            db.createStatement().execute("INSERT INTO " + CUSTOMERS + " (id) VALUES (0)");
            throw new AssertionError("a read-only connection wrote");
        } catch (SQLException e) {
            expect("25006", e.getSQLState());
        }
        db.rollback();
        db.setReadOnly(false);
    }

    static void fetchCallFetch(Connection db) throws SQLException {
        db.createStatement().execute("SET ConsumerGroupId = '" + System.getenv("GROUP") + "'");
        Statement select = db.createStatement();
        select.setFetchSize(2);
        ResultSet rows = select.executeQuery("SELECT id FROM " + ORDERS);
        List<String> seen = new ArrayList<>();
        while (rows.next()) {
            seen.add(rows.getString(1));
            if (seen.size() == 2) {
                expect(List.of("2"), column(db.createStatement().executeQuery("CALL CommitOffset()"), "Offset"));
            } else if (seen.size() == 4) {
                expect(List.of("4"), column(db.prepareCall("{call CommitOffset()}").executeQuery(), "Offset"));
            }
        }
        expect(List.of("1", "2", "3", "4", "5"), seen);
        db.commit();
    }

    static List<String> query(Connection db, String sql) throws SQLException {
        return column(db.createStatement().executeQuery(sql), "x");
    }

    static List<String> column(ResultSet rows, String name) throws SQLException {
        List<String> values = new ArrayList<>();
        while (rows.next()) {
            values.add(rows.getString(name));
        }
        return values;
    }

    static void expect(Object want, Object got) {
        if (!want.equals(got)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }
}
