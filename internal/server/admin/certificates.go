package admin

import (
	"slices"
	"time"
)

// maxCertificates is the most certificates that /metrics lists.
const maxCertificates = 100

// A Certificate describes a certificate that the server presents on one of its ports.
type Certificate struct {
	// Port is "client", "quorum" or "admin".
	Port            string
	Subject, Serial string
	Expiry          time.Time
}

// certificates writes the expiry of each certificate, the earliest first. Chains can share a
// certificate, and Prometheus allows a series only once in a scrape, so repeats are left out.
func (e *prometheusSink) certificates(all []Certificate) {
	if len(all) == 0 {
		return
	}
	const name = "zooid_certificate_expiry_timestamp_seconds"
	e.declare(name, "gauge", "The Unix time at which a certificate that the server presents on a port expires.")
	slices.SortStableFunc(all, func(a, b Certificate) int { return a.Expiry.Compare(b.Expiry) })
	written := map[string]bool{}
	for _, c := range all {
		series := name + "{" + label("port", c.Port) + "," + shortLabel("subject", c.Subject) + "," + shortLabel("serial", c.Serial) + "}"
		if !written[series] && len(written) < maxCertificates {
			written[series] = true
			e.sample(series, c.Expiry.Unix())
		}
	}
}
