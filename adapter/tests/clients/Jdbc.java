import java.math.BigDecimal;
import java.sql.*;
import java.time.OffsetDateTime;
import java.util.*;

/** Prints what PostgreSQL's driver finds, each line under a label. It takes a URL and a password. */
public class Jdbc {
    public static void main(String[] arguments) throws SQLException {
        try (var reader = DriverManager.getConnection(arguments[0], "reader", arguments[1])) {
            describe(reader.getMetaData());
            read(reader);
        }
        try (var writer = DriverManager.getConnection(arguments[0], "admin", arguments[1])) {
            write(writer);
        }
    }

    static void describe(DatabaseMetaData meta) throws SQLException {
        print("catalogs", meta.getCatalogs(), "TABLE_CAT");
        print("schemas", meta.getSchemas(), "TABLE_SCHEM");
        print("tables", meta.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}),
            "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE", "REMARKS");
        print("columns", meta.getColumns(null, "main", "orders", "%"),
            "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "DECIMAL_DIGITS", "IS_NULLABLE", "REMARKS");
        print("primary key", meta.getPrimaryKeys(null, "sales", "Order Lines"), "KEY_SEQ", "COLUMN_NAME");
        print("foreign keys", meta.getImportedKeys(null, "main", "orders"),
            "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME");
        print("indexes", meta.getIndexInfo(null, "main", "orders", false, false),
            "INDEX_NAME", "NON_UNIQUE", "ORDINAL_POSITION", "COLUMN_NAME");
        print("row identifier", meta.getBestRowIdentifier(null, "main", "orders", 0, true), "COLUMN_NAME");
        print("types", meta.getTypeInfo(), "TYPE_NAME", "DATA_TYPE");
        System.out.println("keywords\t" + meta.getSQLKeywords());
    }

    static void read(Connection connection) throws SQLException {
        var query = connection.prepareStatement(
            "select amount, placed_at, tags from orders o join customers c on c.id = customer_id where o.id = ?");
        // From the fifth run, the driver names the statement and asks for binary results.
        for (int run = 0; run < 7; run++) {
            query.setLong(1, 1);
            var row = query.executeQuery();
            row.next();
            System.out.printf("read\t%s|%s|%s|%s%n", row.getBigDecimal(1), row.getObject(2, OffsetDateTime.class),
                Arrays.toString((Object[]) row.getArray(3).getArray()), row.getMetaData().getColumnTypeName(1));
        }
        connection.setAutoCommit(false);
        var large = connection.createStatement();
        large.setFetchSize(100);
        long sum = 0;
        for (var rows = large.executeQuery("from range(1000)"); rows.next(); ) sum += rows.getLong(1);
        System.out.println("fetched\t" + sum);
    }

    static void write(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        var insert = connection.prepareStatement(
            "insert into orders (customer_id, amount, placed_at) values (?, ?, ?)", new String[] {"id"});
        for (var amount : List.of("0.01", "9999999999.99")) {
            insert.setInt(1, 2);
            insert.setBigDecimal(2, new BigDecimal(amount));
            insert.setObject(3, OffsetDateTime.parse("2025-03-01T12:00:00+02:00"));
            insert.addBatch();
        }
        insert.executeBatch();
        print("generated keys", insert.getGeneratedKeys(), "id");
        connection.commit();
    }

    static void print(String label, ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            var line = new StringJoiner("|", label + "\t", "");
            for (var column : columns) line.add(Objects.toString(rows.getObject(column), ""));
            System.out.println(line);
        }
    }
}
