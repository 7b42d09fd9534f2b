#!/bin/sh
# Writes the samples in this directory, which Go's libraries cannot make. They last a century.
set -eu
cd "$(dirname "$0")"
rm -f ./*.p12 ./*.jks ./*.pem ./*.crl
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
password='made=up#1:x'
new="openssl req -x509 -noenc -days 36500"
ec="-newkey ec -pkeyopt ec_paramgen_curve:P-256"
leaf="-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
keytool() { command keytool "$@" -storepass "$password" -noprompt -J-XX:TieredStopAtLevel=1; }

$new $ec -subj /CN=ca -keyout "$work/ca.key" -out ca.pem
$new $ec -subj /CN=node $leaf -CA ca.pem -CAkey "$work/ca.key" -keyout "$work/node.key" -out "$work/node.crt"
cat "$work/node.key" "$work/node.crt" > node.pem
export12() {
  out=$1
  shift
  openssl pkcs12 -export -in node.pem -certfile ca.pem -name node -passout "pass:$password" -out "$out" "$@"
}
export12 no-mac.p12 -nomac -certpbe aes-256-cbc
export12 unencrypted.p12 -nomac -certpbe NONE -keypbe NONE
for hash in sha224 sha384 sha512-256; do export12 "mac-$hash.p12" -macalg "$hash"; done
(openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in "$work/node.key" -passout "pass:$password" && cat "$work/node.crt" ca.pem) > pbe-3des.pem
(openssl pkcs8 -topk8 -scrypt -in "$work/node.key" -passout "pass:$password" && cat "$work/node.crt" ca.pem) > scrypt.pem

# Each of these holds two keys, a secret, and as a trusted entry the authority that is also in a key's chain.
mixed() {
  store=$1
  shift
  export12 "$work/one.p12"
  keytool -importkeystore -srckeystore "$work/one.p12" -srcstorepass "$password" -keystore "$store" "$@"
  keytool -genkeypair -alias second -keyalg EC -dname CN=second -validity 36500 -keystore "$store" "$@"
  keytool -genseckey -alias secret -keyalg AES -keysize 128 -keystore "$store" "$@"
  keytool -importcert -alias ca -file ca.pem -keystore "$store" "$@"
}
mixed mixed-java8.p12 -J-Dkeystore.pkcs12.legacy
mixed mixed-sha384.p12 -J-Dkeystore.pkcs12.macAlgorithm=HmacPBESHA384 \
  -J-Dkeystore.pkcs12.keyProtectionAlgorithm=PBEWithHmacSHA384AndAES_256 -J-Dkeystore.pkcs12.certProtectionAlgorithm=PBEWithHmacSHA384AndAES_128
mixed mixed-no-mac.p12 -J-Dkeystore.pkcs12.macAlgorithm=NONE -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE

keytool -genkeypair -alias pss -keyalg RSASSA-PSS -dname CN=pss -validity 36500 -keystore pss.p12
keytool -exportcert -rfc -alias pss -keystore pss.p12 -file pss.pem
keytool -genkeypair -alias dsa -keyalg DSA -dname CN=dsa -validity 36500 -keystore dsa-and-ec.jks -storetype JKS -keypass "$password"
keytool -genkeypair -alias ec -keyalg EC -dname CN=ec -validity 36500 -keystore dsa-and-ec.jks -storetype JKS -keypass "$password"
$new -newkey ec -pkeyopt ec_paramgen_curve:brainpoolP256r1 -subj /CN=brainpool -keyout "$work/other.key" -out brainpool.pem

pss="-sigopt rsa_pss_saltlen:digest"
$new -newkey rsa-pss $pss -subj /CN=pss-ca -keyout "$work/pss.key" -out pss-ca.pem
$new $ec $pss -subj /CN=node $leaf -CA pss-ca.pem -CAkey "$work/pss.key" -keyout "$work/leaf.key" -out "$work/leaf.crt"
cat "$work/leaf.key" "$work/leaf.crt" > under-pss-ca.pem

# With no file of numbers, OpenSSL writes a list of version 1.
: > "$work/index"
printf '[ca]\ndefault_ca=own\n[own]\ndatabase=%s\ndefault_md=sha256\n' "$work/index" > "$work/ca.conf"
ca="openssl ca -config $work/ca.conf -cert ca.pem -keyfile $work/ca.key"
$ca -revoke "$work/node.crt"
$ca -gencrl -crldays 36500 -out version1.crl
