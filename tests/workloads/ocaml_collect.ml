(* Allocates beside live data, and prints its own count of minor collections. *)
let () =
  let live = Array.make 100_000 [] in
  for i = 0 to 1_000_000 do
    live.(i mod Array.length live) <- [ i; i + 1; i + 2 ]
  done;
  Printf.printf "{\"minor_collections\": %d}\n" (Gc.quick_stat ()).Gc.minor_collections
