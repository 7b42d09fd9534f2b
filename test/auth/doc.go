// Package auth tests SASL and Kerberos on real servers. Without a build tag it uses a
// raw client. The tag "interop" adds Apache's server, Apache's Java client and the MIT
// Kerberos KDC.
package auth
