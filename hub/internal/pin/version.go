package pin

import "github.com/Masterminds/semver/v3"

// isRange is false for "1.2", which to Argo CD is the name of a tag.
func isRange(revision string) bool {
	if _, err := semver.NewVersion(revision); err == nil {
		return false
	}
	_, err := semver.NewConstraint(revision)
	return err == nil
}

// highest returns the highest version in a range, or "". Equals go by spelling, so that the list's order cannot move a pin.
func highest(versionRange string, versions []string) (found string) {
	constraint, err := semver.NewConstraint(versionRange)
	if err != nil {
		return ""
	}
	var best *semver.Version
	for _, text := range versions {
		v, err := semver.NewVersion(text)
		if err == nil && len(text) <= maxVersionBytes && constraint.Check(v) && (best == nil || v.GreaterThan(best) || v.Equal(best) && text > found) {
			best, found = v, text
		}
	}
	return found
}

// maxVersionBytes is the longest tag that a registry takes. It keeps a server from filling the ledger.
const maxVersionBytes = 128
