package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// formerName keeps a released name working for a flag that has been renamed, because that name means
// something else in another command. The help shows only the present name.
func formerName(cmd *cobra.Command, former, present string) {
	earlier := cmd.Flags().GetNormalizeFunc()
	cmd.Flags().SetNormalizeFunc(func(flags *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == former {
			name = present
		}
		return earlier(flags, name)
	})
}
