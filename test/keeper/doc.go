// Package keeper tests ClickHouse Keeper's dialect of the client protocol on real servers, byte by byte.
package keeper
