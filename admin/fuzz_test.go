package admin

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func FuzzPageIsOneOfItsListOrInvalid(f *testing.F) {
	all := Selection{Key: "k"}.shelves()
	for _, shelf := range all {
		f.Add(fmt.Sprintf("%s.7", shelf))
		f.Add(fmt.Sprintf("%s.99999999999999999999", shelf))
	}
	f.Add(".")
	f.Fuzz(func(t *testing.T, page string) {
		shelves, through, err := resumeAt(all, page)
		if err != nil {
			if !errors.Is(err, ErrInvalid) || len(err.Error()) > 500 {
				t.Errorf("the error is %v", err)
			}
			return
		}
		written := fmt.Sprintf("%s.%d", shelves[0], through)
		again, throughAgain, err := resumeAt(all, written)
		if err != nil || len(again) != len(shelves) || throughAgain != through || page != "" && !strings.HasPrefix(page, string(shelves[0])+".") {
			t.Errorf("%q is read as %q, and that as %v through %d, %v", page, written, again, throughAgain, err)
		}
	})
}
