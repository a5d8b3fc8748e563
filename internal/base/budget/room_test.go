package budget

import (
	"testing"
	"testing/synctest"
)

func TestInAFullRoomOnlyTheLargestGrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(400, "")
		room := b.NewRoom()
		large, small := room.Enter(), room.Enter()
		large.Hold(100)
		small.Hold(50)
		go func() { small.Hold(500); small.Leave() }()
		large.Hold(300)
		large.Hold(60)
		if synctest.Wait(); b.Used() != 110 {
			t.Errorf("%d bytes are reserved while the smaller should wait", b.Used())
		}
		large.Leave()
		if synctest.Wait(); b.Used() != 0 {
			t.Errorf("%d bytes are reserved after both should have left", b.Used())
		}
	})
}
