package client

// CountByListing lets a test reach the count that only ClickHouse Keeper itself needs.
var CountByListing = (*Client).countByListing

// DeleteAtOnce lets a test tell the single transaction of DeleteTree from its fallback.
var DeleteAtOnce = (*Client).deleteAtOnce
