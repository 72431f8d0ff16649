-- Usage: GhcHang +RTS -N2
--
-- Prints "ready". At a line of input it prints "paused" and asks for a collection, which waits for
-- an unsafe foreign call that sleeps for an hour.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Foreign.C.Types
import System.IO
import System.Mem

foreign import ccall unsafe "sleep" sleepUnsafely :: CUInt -> IO CUInt
foreign import ccall unsafe "usleep" napUnsafely :: CUInt -> IO CInt

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  done <- newEmptyMVar
  _ <- forkOn 0 $ do
    putStrLn "ready"
    _ <- getLine
    _ <- forkOn 1 . forever $ sleepUnsafely 3600
    _ <- napUnsafely 100000
    putStrLn "paused"
    performGC
    putMVar done ()
  takeMVar done
