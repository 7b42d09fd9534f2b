// Package backup tests zooid backup, restore and inspect on real servers, and checks that
// zooid can still open data in version 1 of the stored format.
package backup
