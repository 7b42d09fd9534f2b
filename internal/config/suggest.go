package config

import "strings"

// suggest returns "; did you mean KEY?" with the known key that is closest to the misspelt key
// in the parameter `wrong`. It returns "" if no key is close. The callback `spell` formats the
// suggested key.
func suggest(wrong string, spell func(key string) string) string {
	if len(wrong) > 100 {
		return ""
	}
	best, limit := "", min(3, len(wrong)/4)
	consider := func(name string) {
		if d := editDistance(strings.ToLower(wrong), strings.ToLower(name)); d <= limit {
			best, limit = name, d-1
		}
	}
	for k := range allKeys() {
		if stem, family := strings.CutSuffix(k.name, "*"); !family {
			consider(k.name)
		} else if strings.HasSuffix(stem, ".") {
			consider(stem + wrong[strings.LastIndexByte(wrong, '.')+1:])
		}
		if strings.HasSuffix(k.name, "."+wrong) {
			return "; did you mean " + spell(k.name) + "?"
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + spell(best) + "?"
}

// spelling returns a known key in the form to suggest to someone who is editing zoo.cfg.
func spelling(name string) string {
	if k, _ := lookup(name); k.place == bareSwitch {
		return "-D" + EscapeValue(name)
	}
	return EscapeValue(name)
}

// switchSpelling returns a known key in the form to suggest to someone who passed a -D switch.
func switchSpelling(name string) string {
	switch k, _ := lookup(name); k.place {
	case fileOnly:
		return spelling(name) + " in zoo.cfg"
	case bareSwitch:
		return spelling(name)
	default:
		return "-D" + switchPrefix + spelling(name)
	}
}

// editDistance returns the Levenshtein distance between a and b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
