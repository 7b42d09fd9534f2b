package client

// CountByListing lets a test reach the count that only ClickHouse Keeper itself needs.
var CountByListing = (*Client).countByListing
