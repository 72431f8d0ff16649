-- Usage: GhcStraggler unsafe|safe ROUNDS
--
-- One thread allocates, while another makes foreign calls (ghc_straggler.c) that sleep and compute
-- by turns. Imported as unsafe, each call holds up any collection that begins during it.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.IORef
import Data.List (foldl')
import System.Environment (getArgs)

foreign import ccall unsafe "query_database" queryUnsafely :: IO ()
foreign import ccall unsafe "hash_password" hashUnsafely :: IO ()
foreign import ccall safe "query_database" querySafely :: IO ()
foreign import ccall safe "hash_password" hashSafely :: IO ()

-- Mostly arithmetic, so that collections come a few hundred times a second.
{-# NOINLINE render #-}
render :: Int -> Int
render n = foldl' mix (length (concatMap show [n .. n + 200])) [1 .. 30000]
  where
    mix a b = (a * 31 + b) `rem` 1000003

main :: IO ()
main = do
  [safety, rounds] <- getArgs
  let calls = if safety == "safe" then [querySafely, hashSafely] else [queryUnsafely, hashUnsafely]
  pages <- newIORef 0
  done <- newEmptyMVar
  _ <- forkOn 0 . forever $ readIORef pages >>= evaluate . render >>= writeIORef pages
  _ <- forkOn 1 $ do
    replicateM_ (read rounds) . forM_ calls $ \call -> threadDelay 10000 >> call
    putMVar done ()
  takeMVar done
