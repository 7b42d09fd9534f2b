// Package deployment runs zooid as it is shipped: the .deb under systemd, the image
// as containers, the manifest on a Kubernetes API server, and an ensemble on a slow network.
//
// Everything runs in network namespaces that the tests make, so they need Linux and root.
package deployment
