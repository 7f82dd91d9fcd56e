// Checks an exported log, and tlog-proofs of its entries, with Go's own transparency-log packages.
//
// Usage: sumdb VKEY_FILE LOG_FOLDER [PROOF_FILE...]
package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const tileHeight = 8

func check(what string, err error) {
	if err != nil {
		log.Fatalf("%s: %v", what, err)
	}
}

func must[T any](value T, err error) T {
	check("failed", err)
	return value
}

type folder string

func (folder) Height() int { return tileHeight }

func (folder) SaveTiles([]tlog.Tile, [][]byte) {}

// Go's paths name the height, and call the entries "data". Those of tlog-tiles do not.
func (f folder) read(tile tlog.Tile) []byte {
	path := strings.NewReplacer("tile/8/data/", "tile/entries/", "tile/8/", "tile/").Replace(tile.Path())
	return must(os.ReadFile(filepath.Join(string(f), path)))
}

func (f folder) ReadTiles(tiles []tlog.Tile) (contents [][]byte, err error) {
	for _, tile := range tiles {
		contents = append(contents, f.read(tile))
	}
	return contents, nil
}

func (f folder) entries(size int64) (entries [][]byte) {
	for _, tile := range tlog.NewTiles(tileHeight, 0, size) {
		if tile.L != 0 || (tile.W < 1<<tileHeight && tile.N<<tileHeight+int64(tile.W) != size) {
			continue
		}
		tile.L = -1
		for data := f.read(tile); len(data) > 0; {
			end := 2 + int(binary.BigEndian.Uint16(data))
			entries, data = append(entries, data[2:end]), data[end:]
		}
	}
	return entries
}

func openCheckpoint(text []byte, key note.Verifier) tlog.Tree {
	opened, err := note.Open(text, note.VerifierList(key))
	check("checkpoint", err)
	lines := strings.Split(opened.Text, "\n")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

func main() {
	key := must(note.NewVerifier(strings.TrimSpace(string(must(os.ReadFile(os.Args[1]))))))
	tiles := folder(os.Args[2])
	tree := openCheckpoint(must(os.ReadFile(filepath.Join(os.Args[2], "checkpoint"))), key)
	hashes := tlog.TileHashReader(tree, tiles)
	entries := tiles.entries(tree.N)
	for index, entry := range entries {
		proof, err := tlog.ProveRecord(tree.N, int64(index), hashes)
		check("tiles", err)
		check("entry", tlog.CheckRecord(proof, tree.N, tree.Hash, int64(index), tlog.RecordHash(entry)))
	}
	for _, path := range os.Args[3:] {
		head, checkpoint, _ := bytes.Cut(must(os.ReadFile(path)), []byte("\n\n"))
		lines := strings.Split(string(head), "\n")
		index := must(strconv.ParseInt(strings.TrimPrefix(lines[1], "index "), 10, 64))
		var proof tlog.RecordProof
		for _, line := range lines[2:] {
			proof = append(proof, must(tlog.ParseHash(line)))
		}
		then := openCheckpoint(checkpoint, key)
		check("proof", tlog.CheckRecord(proof, then.N, then.Hash, index, tlog.RecordHash(entries[index])))
		check("growth", tlog.CheckTree(must(tlog.ProveTree(tree.N, then.N, hashes)), tree.N, tree.Hash, then.N, then.Hash))
	}
	fmt.Println(len(entries), "entries,", len(os.Args[3:]), "proofs")
}
