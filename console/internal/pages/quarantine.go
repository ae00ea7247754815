package pages

import (
	"context"
	"net/http"
	"slices"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/backend"
	"github.com/waybill/waybill/console/internal/form"
)

const quarantinePage = 50

type quarantineView struct {
	frame
	Only    string
	Entries []admin.Quarantined
	Sources []quarantinedSource
	// The outcome of the last action comes as numbers, so that no link can put words on the page.
	Reverified                            bool
	Admitted, Duplicates, Failed, Dropped int64
	Oldest, Newer                         string
}

type quarantinedSource struct {
	Name        string
	CanReverify bool
}

func (v *visit) quarantine() (err error) {
	q := v.query
	query := admin.QuarantineQuery{Source: q.Source(), After: q.Number("after"), Limit: quarantinePage + 1}
	view := quarantineView{
		Only: query.Source, Reverified: q.Text("admitted") != "",
		Admitted: q.Number("admitted"), Duplicates: q.Number("duplicates"), Failed: q.Number("failed"), Dropped: q.Number("dropped"),
	}
	if view.frame, err = v.frame("quarantine", "Quarantine"); err != nil {
		return err
	}
	view.Entries, err = read(v, func(ctx context.Context, a *admin.Admin) ([]admin.Quarantined, error) {
		return a.ListQuarantine(ctx, query)
	})
	if err != nil {
		return err
	}
	if len(view.Entries) > quarantinePage {
		view.Entries = view.Entries[:quarantinePage]
		view.Newer = link("quarantine", "source", query.Source, "after", decimal(view.Entries[quarantinePage-1].Number))
	}
	if query.After > 0 {
		view.Oldest = link("quarantine", "source", query.Source)
	}
	view.Sources = v.sourcesIn(view)
	return render(v, http.StatusOK, "quarantine", view)
}

func (v *visit) sourcesIn(view quarantineView) (sources []quarantinedSource) {
	var names []string
	for _, entry := range view.Entries {
		names = append(names, entry.Source)
	}
	if view.Only == "" && view.Newer+view.Oldest != "" {
		// Without the doctor, the sources on this page still do.
		checkup, _ := v.backend.Checkup(v.r.Context())
		names = append(names, checkup.Quarantining...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		_, known := v.backend.Hook(name)
		sources = append(sources, quarantinedSource{name, known})
	}
	return sources
}

type arrivalView struct {
	frame
	backend.Arrival
	Preview     preview
	CanReverify bool
}

func (v *visit) arrival() (err error) {
	number := v.query.Number("number")
	var view arrivalView
	if view.frame, err = v.frame("quarantine", "Quarantine entry "+decimal(number)); err != nil {
		return err
	}
	view.Arrival, err = read(v, func(ctx context.Context, a *admin.Admin) (backend.Arrival, error) {
		return backend.LoadArrival(ctx, a, number)
	})
	if err != nil {
		return err
	}
	_, known := v.backend.Hook(view.Source)
	view.Preview, view.CanReverify = previewOf(view.Message.Payload), known && view.Callback
	return render(v, http.StatusOK, "arrival", view)
}

func (v *visit) reverify() error {
	name := v.query.Source()
	return v.change(func(ctx context.Context, _ *admin.Admin) (string, error) {
		result, err := v.backend.Reverify(ctx, name)
		return link("quarantine", "admitted", decimal(int64(result.Admitted)),
			"duplicates", decimal(int64(result.Duplicates)), "failed", decimal(int64(result.Failed))), err
	})
}

func (v *visit) drop() error {
	source, number := v.query.Source(), v.query.Number("number")
	if (source == "") == (number == 0) {
		return form.Invalid("say either which entry to drop, or which source's")
	}
	return v.change(func(ctx context.Context, a *admin.Admin) (_ string, err error) {
		var dropped int64
		if source != "" {
			dropped, err = a.ClearQuarantine(ctx, source)
		} else {
			dropped, err = a.DropQuarantined(ctx, number)
		}
		return link("quarantine", "dropped", decimal(dropped)), err
	})
}
