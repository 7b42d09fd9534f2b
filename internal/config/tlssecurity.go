package config

import (
	"os"
	"regexp"
	"strconv"
	"strings"
)

// refuseDisabledAlgorithms refuses a disabledAlgorithms list that disables something zooid might
// use. It accepts a list if zooid uses nothing on it, as is true of the JDK's default list.
func refuseDisabledAlgorithms(l *loader, s *Setting) {
	never := regexp.MustCompile(`(?i)^(SSLv2(Hello)?|SSLv3|TLSv1(\.1)?|DTLSv1\.[02]|RC4(_40)?|DES(40_CBC|ede)?|3DES_EDE_CBC|anon|NULL|` +
		`MD[25](withRSA)?|DSA|DH|DHE|DiffieHellman|ECDH|SHA1 jdkCA|SHA1 usage SignedJAR|include jdk\.disabled\.namedCurves)( .*)?$`)
	floor := regexp.MustCompile(`(?i)^(RSA|EC) keySize < (\d+)$`)
	for _, entry := range commaList(unquoted(s.value)) {
		entry = strings.Join(strings.Fields(entry), " ")
		if m := floor.FindStringSubmatch(entry); m != nil {
			if bits, err := strconv.Atoi(m[2]); err == nil && bits <= map[string]int{"RSA": 1024, "EC": 256}[strings.ToUpper(m[1])] {
				continue
			}
		}
		if !never.MatchString(entry) {
			l.refuse(s, "turning off "+strconv.Quote(entry)+" that way (the settings enabledProtocols and ciphersuites can narrow TLS)")
			return
		}
	}
}

// maxSecurityProperties limits the size of a java.security file. It is sixteen times the size of
// the JDK's own.
const maxSecurityProperties = 1 << 20

// readSecurityProperties reads the file that java.security.properties names, and refuses the
// setting if the file has TLS rules that zooid cannot apply. Any other file is accepted, because
// many such files only set the DNS cache time.
func readSecurityProperties(l *loader, s *Setting) {
	file := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(s.value, "="), "file://"), "file:")
	if info, err := os.Stat(file); err == nil && (!info.Mode().IsRegular() || info.Size() > maxSecurityProperties) {
		l.fail(s.Origin, "%s must name a plain file of at most %d MiB", s.Key, maxSecurityProperties>>20)
		return
	}
	settings, err := l.readFile(file)
	if err != nil {
		l.fail(s.Origin, "%s: %q cannot be read (%v), and may make TLS stricter; correct the path, or remove the switch", s.Key, file, withoutPath(err))
		return
	}
	governsTLS := regexp.MustCompile(`^(include|jdk\.disabled\.namedCurves|jdk\.security\.caDistrustPolicies|security\.useSystemPropertiesFile|fips\.provider\..*|ssl\..*\.provider)$`)
	for _, property := range settings {
		switch key := property.Key; {
		case key == "ocsp.enable":
			impliesFor("ocsp", (*loader).refuseOCSP)(l, &property)
		case key == "jdk.tls.disabledAlgorithms" || key == "jdk.certpath.disabledAlgorithms":
			refuseDisabledAlgorithms(l, &property)
		case strings.HasPrefix(key, "security.provider.") && strings.Contains(strings.ToUpper(property.value), "FIPS"):
			l.refuse(&property, "Java's FIPS providers")
		case governsTLS.MatchString(key) && property.value != "" && !isFalse(l, &property):
			l.refuse(&property, "this rule for Java's TLS")
		}
		if property.Treatment == Refused {
			s.Treatment, s.Reason = Refused, property.Reason
		}
	}
}
