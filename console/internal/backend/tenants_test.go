package backend

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/relay"
)

// countedStore counts the attempts to read it, which all fail.
type countedStore struct{ reads atomic.Int64 }

func (s *countedStore) Handle() storage.Handle {
	s.reads.Add(1)
	return storage.Connecting()
}

func TestARefreshReadsABoundedNumberOfTenantsAndEachInTurn(t *testing.T) {
	stores, tenants := make([]countedStore, 1000), make([]relay.Tenant, 1000)
	for i := range tenants {
		tenants[i] = relay.Tenant{Name: fmt.Sprint("tenant_", i), Store: &stores[i]}
	}
	list := NewTenantList(func() []relay.Tenant { return tenants })
	refresh := func() (reads int64) {
		all, err := list.refresh(t.Context())
		if err != nil || len(all) != len(tenants) || all[len(all)-1].Health != display.TenantFailing {
			t.Fatalf("got %d summaries, or an unchecked one: %v", len(all), err)
		}
		for i := range stores {
			reads += stores[i].reads.Load()
		}
		return reads
	}
	for want := int64(len(tenants)); want <= int64(2*len(tenants)); want += rereadsPerGroup {
		if reads := refresh(); reads != want {
			t.Fatalf("%d reads so far, want %d", reads, want)
		}
	}
	for i := range stores {
		if reads := stores[i].reads.Load(); reads != 2 {
			t.Fatalf("tenant %d was read %d times, want twice", i, reads)
		}
	}
}
