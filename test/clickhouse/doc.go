// Package clickhouse tests zooid in the place of ClickHouse Keeper: its four-letter words, and the
// move from Keeper with export and import.
//
// The tag "interop" adds real clients: a current ClickHouse, embedded in the Python package chdb, and
// Debian's ClickHouse server. ZOOID_TEST_CHDB names a Python interpreter that can import chdb.
package clickhouse
