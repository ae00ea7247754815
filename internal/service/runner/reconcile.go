package runner

import (
	"context"

	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/internal/service/config"
)

func (r Runner) addReconciliation(to declarer, declared config.Reconciliation) (closeReceiver func(), err error) {
	closeReceiver = func() {}
	if declared.Receiver == nil {
		db, err := r.OtherDatabase(declared.DB, declared.DBFile, declared.Schema)
		if err != nil {
			return nil, err
		}
		receiver := &databaseReceiver{database: db, closeStore: func() {}}
		declared.Receiver, closeReceiver = receiver, func() { receiver.closeStore() }
	}
	to.Reconcile(declared.Name, declared.Reconciliation)
	return closeReceiver, nil
}

// databaseReceiver connects when it is first used, so that the relay starts even while the
// receiver's database is down.
type databaseReceiver struct {
	reconcile.Local
	database   Database
	closeStore func()
}

func (d *databaseReceiver) Handle() reconcile.Handle { return reconcile.HandleOf(d) }

// Describe is the first call of every run.
func (d *databaseReceiver) Describe(ctx context.Context, inbox reconcile.Inbox) (reconcile.Description, error) {
	if d.Store == nil {
		store, closeStore, err := d.database.Open(ctx)
		if err != nil {
			return reconcile.Description{}, err
		}
		d.Store, d.closeStore = store, closeStore
	}
	return d.Local.Describe(ctx, inbox)
}
